provider: alibabacloud
