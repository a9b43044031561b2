imageMapping: {old.example: new.example}
storageClassMapping: {gp2: fast, fast: faster}
mappedFields:
- {resource: databases, type: image, path: /spec/backup/tool}
- {resource: databases, type: storage class, path: /spec/storage/storageClassName}  # It is still mapped once.
