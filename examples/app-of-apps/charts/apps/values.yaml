apps: []
