package httpx

import (
	"net/netip"
	"strings"
)

// IsLoopback reports whether a host, without port or brackets, is localhost or a loopback address. It resolves no name.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}
