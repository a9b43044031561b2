namespaceMapping: {blue: green, green: blue}
