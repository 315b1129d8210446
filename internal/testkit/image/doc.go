// Package image holds the test of the container image: it builds the Dockerfile with buildah and runs the result in gVisor.
// That needs Linux and root, so it is behind the build tag "image". Run it with "make test-image".
package image
