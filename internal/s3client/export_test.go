package s3client

var Configure = configure
