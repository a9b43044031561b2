"""The places that items go to: a cluster, a tarball or YAML."""
