package model_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
)

// These are the failures that loopback does not give at will, in the form that package net gives them.
func TestAConnectionErrorIsInPlainWords(t *testing.T) {
	dial := func(err error) error { return &net.OpError{Op: "dial", Net: "tcp", Err: err} }
	misnamed := x509.HostnameError{Certificate: &x509.Certificate{DNSNames: []string{"other"}}, Host: "llm"}
	for _, c := range []struct {
		err           error
		cause, advice string
	}{
		{dial(&net.DNSError{Err: "no such host", Name: "llm", IsNotFound: true}), "unknown host", "the host's name"},
		{dial(&net.DNSError{Err: "i/o timeout", Name: "llm", IsTimeout: true}), "the host's name could not be looked up", "DNS"},
		{dial(os.ErrDeadlineExceeded), "the connection timed out", "firewall"},
		{dial(os.NewSyscallError("connect", syscall.ENETUNREACH)), "there is no route to the host", "firewall"},
		{&net.OpError{Op: "proxyconnect", Err: dial(syscall.ECONNREFUSED)}, "the proxy failed: connection refused", "HTTPS_PROXY"},
		{&tls.CertificateVerificationError{Err: misnamed}, "its certificate was refused: certificate is valid for other, not llm", "certificate"},
		{&net.OpError{Op: "write", Err: net.ErrClosed}, "it closed the connection", "running"},
		{errors.New("something new"), "something new", "check the address"},
	} {
		err := &model.ConnectionError{Address: "https://llm/v1", Err: c.err}
		rig.Equal(t, "the message", err.Error(), "no answer from https://llm/v1: "+c.cause)
		rig.Contains(t, err.Advice(), c.advice)
		rig.ErrorIs(t, err, model.ErrUnreachable)
	}
}
