package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"syscall"
)

// A storeError names the operation, the object and, where there is one, the way out.
type storeError struct {
	operation, object string
	cause             error
}

func (e *storeError) Unwrap() error { return e.cause }

func (e *storeError) Error() string {
	return fmt.Sprintf("%s %s: %v%s", e.operation, e.object, e.cause, advice(e.cause))
}

func explain(err *error, operation, object string) {
	if *err != nil {
		*err = &storeError{operation, object, *err}
	}
}

// Redact returns the message of any error without the paths, buckets and hosts of stores, for showing to a client.
func Redact(err error) string { return redactIn(err.Error(), err) }

func redactIn(message string, err error) string {
	switch err := err.(type) { //nolint:errorlint // This walks the tree of errors.
	case *storeError:
		return strings.ReplaceAll(message, err.Error(), plainCause(err.cause))
	case interface{ Unwrap() error }:
		return redactIn(message, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			message = redactIn(message, inner)
		}
	}
	return message
}

func plainCause(err error) string {
	for _, known := range []error{ErrCorrupt, ErrConflict, ErrNotFound, errUnfenced, errNewerFormat, errTooLarge, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	cause := "it could not be read or written"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		cause = errno.Error()
	}
	return "the store failed: " + cmp.Or(responseOf(err).Code, cause)
}

// advice returns what the operator can do about err, ready to be appended to its message.
func advice(err error) string {
	var network *net.OpError
	switch response := responseOf(err); {
	case errors.Is(err, ErrCorrupt):
		return "; restore it from a backup, or remove it to start afresh"
	case response.Code == "NoSuchBucket":
		return "; create the bucket, or check AWS_ENDPOINT_URL"
	case response.StatusCode == http.StatusMovedPermanently, response.Code == "AuthorizationHeaderMalformed":
		return "; set AWS_REGION to the bucket's region"
	case response.Code == "RequestTimeTooSkewed":
		return "; set this machine's clock"
	case response.StatusCode == http.StatusForbidden:
		return "; check the AWS credentials, which need s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject"
	case errors.As(err, &network):
		return "; check AWS_ENDPOINT_URL, and that the store is running"
	case response.StatusCode == http.StatusInsufficientStorage, errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return "; free some space and try again, earlier commits are intact"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return "; the store must be a directory that this user can read and write"
	}
	return ""
}
