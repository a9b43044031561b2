storageClassMapping: {gp2: fast}
zoneMapping: {east-1a: north-2b}
nodeMapping: {old-node: new-node}
imageMapping: {old.example: new.example}
