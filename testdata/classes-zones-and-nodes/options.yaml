# Nothing has the class `tape`, which is a warning of the run.
storageClassMapping: {gp2: fast, tape: slow}
zoneMapping: {east-1a: north-2b}
nodeMapping: {old-node: new-node}
imageMapping: {old.example: new.example}
