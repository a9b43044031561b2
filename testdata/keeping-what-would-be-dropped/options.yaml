preserveNodePorts: true
preserveClusterIPs: true
rerunFailedJobs: true
