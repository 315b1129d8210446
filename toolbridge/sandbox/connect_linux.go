//go:build amd64 || arm64

package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Where clouds hand out a machine's or pod's credentials, besides link-local addresses: AWS, Google, Azure, Alibaba and Oracle.
const metadataServices = "fd00:ec2::254 fd00:ec2::23 fd20:ce::254 168.63.129.16 100.100.100.200 192.0.0.192 fd00:c1::a9fe:a9fe"

// Reserve closes a TCP port of this machine to the commands of every process's sandbox, until the result is closed.
// It is for a server that believes whoever reaches it.
func Reserve(port uint16) io.Closer {
	marker, err := net.ListenUnixgram("unixgram", reservation(port))
	if err != nil { // a server on another address has reserved it
		return io.NopCloser(nil)
	}
	return marker
}

// reservation is an abstract address, which like a port belongs to the network namespace and ends with its process.
func reservation(port uint16) *net.UnixAddr {
	return &net.UnixAddr{Name: fmt.Sprint("@bridle-reserved-port-", port)}
}

func reserved(to netip.AddrPort) bool {
	marker, err := net.DialUnix("unixgram", nil, reservation(to.Port()))
	if err != nil {
		return !errors.Is(err, unix.ECONNREFUSED)
	}
	marker.Close()
	// Only an address of this machine can be bound.
	local, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(to.Addr(), 0)))
	if err != nil {
		return !errors.Is(err, unix.EADDRNOTAVAIL)
	}
	local.Close()
	return true
}

func (p *plan) mayConnect(to netip.AddrPort) bool {
	host := to.Addr().Unmap()
	switch {
	case slices.Contains(p.AnyHost, to.Port()):
		return true
	case p.Network != AnyPort, slices.Contains(p.Closed, to.Port()):
		return false
	case host.IsLinkLocalUnicast(), slices.Contains(strings.Fields(metadataServices), host.String()):
		return false
	}
	return !reserved(to)
}

// connect decides by the address, which Landlock cannot. It connects a socket of its own and puts that in the place
// of the caller's, who could otherwise change the address after the check.
func (p *plan) connect(c *call) error {
	name := make([]byte, 32)
	n, _ := unix.Getxattr(c.proc("fd/%d", c.integer(0)), "system.sockprotoname", name) // with no name it is not TCP
	protocol := string(name[:max(n, 0)])
	tcp, udp := strings.HasPrefix(protocol, "TCP"), strings.HasPrefix(protocol, "UDP")
	raw := c.read(c.args[1], unix.SizeofSockaddrInet6)
	to, ok := parseAddress(raw)
	switch {
	case p.ABI >= portsABI && (!tcp || !ok || slices.Contains(p.AnyHost, to.Port())):
		return errProceed // Landlock holds TCP to AnyHost
	case udp && !ok:
		return nil // it dissolves the association, as the next connect will
	case !ok, !udp && (!tcp || !p.mayConnect(to)):
		return unix.EACCES
	case tcp && c.connected():
		return unix.EISCONN
	}
	return c.connectFor(to, tcp)
}

func parseAddress(raw []byte) (to netip.AddrPort, ok bool) {
	if len(raw) < unix.SizeofSockaddrInet4 {
		return to, false
	}
	var host netip.Addr
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_INET:
		host, ok = netip.AddrFromSlice(raw[4:8])
	case family == unix.AF_INET6 && len(raw) >= 24:
		host, ok = netip.AddrFromSlice(raw[8:24])
	}
	return netip.AddrPortFrom(host, binary.BigEndian.Uint16(raw[2:])), ok
}

func (c *call) connectFor(to netip.AddrPort, tcp bool) error {
	info, err := os.ReadFile(c.proc("fdinfo/%d", c.integer(0)))
	if err != nil {
		return err
	}
	flags := int(procField(info, "flags", 8))
	family, kind := unix.AF_INET6, unix.SOCK_DGRAM
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if to.Addr().Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	if tcp {
		kind = unix.SOCK_STREAM
	}
	fd, err := unix.Socket(family, kind|flags&unix.O_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if tcp { // The caller's options are lost, and these are the usual ones.
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1)
	}
	_ = unix.Fchmod(fd, madeHere) // only connected reads it
	outcome := unix.Connect(fd, address)
	if outcome != nil && !errors.Is(outcome, unix.EINPROGRESS) {
		return outcome
	}
	replacement := struct { // struct seccomp_notif_addfd
		id                           uint64
		how, ours, theirs, openFlags uint32
	}{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(fd), uint32(c.args[0]), uint32(flags & unix.O_CLOEXEC)}
	if err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &replacement); err != nil {
		return err
	}
	return outcome
}

// madeHere is the mode that marks a socket of connectFor's.
const madeHere = 0o700

// connected reports whether the caller's socket has been through connect. Some clients call it again when the socket is ready.
func (c *call) connected() bool {
	info, err := os.Stat(c.proc("fd/%d", c.integer(0)))
	return err == nil && info.Mode().Perm() == madeHere
}
