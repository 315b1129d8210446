package httpx

import "strings"

// BearerToken returns the token in the value of an Authorization header, or "" if that has another scheme.
func BearerToken(authorization string) string {
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}
