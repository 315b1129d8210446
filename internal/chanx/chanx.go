// Package chanx polls and wakes channels that carry no data, without blocking.
package chanx

// IsClosed reports whether a channel, on which nothing is ever sent, has been closed.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Signal wakes the reader of a channel that has room for one, without waiting for it.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
