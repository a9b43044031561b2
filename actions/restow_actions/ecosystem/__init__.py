"""What restow knows of other projects' kinds. It is all in tables, so a new kind is a new row."""
