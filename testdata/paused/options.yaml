paused: true
