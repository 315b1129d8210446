package model

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/bridle/bridle/internal/httpx"
)

// A ConnectionError is a failure to get any response. It is an ErrUnreachable, and says in plain words what Err does.
type ConnectionError struct {
	// Address is the URL that was asked, without credentials or query.
	Address string
	// Service is set if the request was to sign in there.
	Service string
	Err     error

	// reused is set if the connection had served an earlier request. The server may have closed it since.
	reused bool
}

func (e *ConnectionError) Error() string {
	cause, _ := e.diagnose()
	if e.Service != "" {
		return fmt.Sprintf("signing in to %s: no answer from %s: %s", e.Service, e.Address, cause)
	}
	return fmt.Sprintf("no answer from %s: %s", e.Address, cause)
}

// Advice says what to do about the failure.
func (e *ConnectionError) Advice() string {
	_, advice := e.diagnose()
	return advice
}

func (e *ConnectionError) Unwrap() error { return e.Err }

// Is reports whether class is ErrUnreachable.
func (*ConnectionError) Is(class error) bool { return class == ErrUnreachable }

func (e *ConnectionError) diagnose() (cause, advice string) {
	if failure, ok := errors.AsType[*net.OpError](e.Err); ok && failure.Op == "proxyconnect" {
		cause, _ = diagnose(failure.Err)
		return "the proxy failed: " + cause, "check the proxy in HTTPS_PROXY or HTTP_PROXY, or add the host to NO_PROXY"
	}
	return diagnose(e.Err)
}

func diagnose(err error) (cause, advice string) {
	const checkAddress = "check the address, and that the server is running"
	const checkNetwork = "check the address, and that no firewall or network policy is in the way"
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	certificate, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, ErrTimeout):
		return err.Error(), "send the message again, or raise the model's timeout"
	case isLookup && lookup.IsNotFound:
		return "unknown host", "check the host's name; a cluster's own names work only inside it"
	case isLookup:
		return "the host's name could not be looked up", "check this machine's network and DNS"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused", checkAddress
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "there is no route to the host", checkNetwork
	case isNetwork && network.Timeout():
		return "the connection timed out", checkNetwork
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE),
		errors.Is(err, net.ErrClosed): // net/http closed its own end in answer, while it was still writing
		return "it closed the connection", checkAddress
	case errors.As(err, new(tls.RecordHeaderError)):
		return "it does not speak TLS", "check the address, which may need http://"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "its certificate is from an unknown authority", "add that CA to the model's TLS settings"
	case isCertificate: // x509 says plainly that it has expired, or which names it is for
		return "its certificate was refused: " + strings.TrimPrefix(certificate.Err.Error(), "x509: "),
			"check the address, the server's certificate and this machine's clock"
	case errors.Is(err, httpx.ErrTrust):
		return err.Error(), "correct the model's TLS settings"
	}
	return err.Error(), checkAddress
}

// retryable reports whether another attempt could connect. A fault of TLS stays until somebody mends it.
func (e *ConnectionError) retryable() bool {
	return !errors.Is(e.Err, httpx.ErrTrust) && !errors.As(e.Err, new(tls.RecordHeaderError)) && !errors.As(e.Err, new(*tls.CertificateVerificationError))
}
