package runtime

import (
	"strings"

	"github.com/bridle/bridle/toolbridge"
)

// callerCredential returns what follows the scheme in the caller's Authorization header.
func callerCredential(caller toolbridge.Caller) string {
	_, credential, _ := strings.Cut(caller.Header.Get("Authorization"), " ")
	return credential
}
