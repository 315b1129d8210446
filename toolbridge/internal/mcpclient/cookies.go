package mcpclient

import (
	"net/http"
	"net/http/cookiejar"
	"sync/atomic"
)

// minCookieBytes is the length from which a cookie is redacted. A shorter one, such as a replica's name, may be in an
// answer by chance.
const minCookieBytes = 16

// cookies keeps a session on the replica that opened it. Only the handshake sets them: users share a session, so a
// cookie from one's call must not go out with another's.
type cookies struct {
	jar    *cookiejar.Jar
	sealed atomic.Bool
	values atomic.Pointer[[]string]
}

func newCookies() *cookies {
	jar, _ := cookiejar.New(nil) // it never fails
	c := &cookies{jar: jar}
	c.values.Store(new([]string))
	return c
}

func (c *cookies) keep(request *http.Request, response *http.Response) {
	if c.sealed.Load() {
		return
	}
	given := response.Cookies()
	c.jar.SetCookies(request.URL, given)
	values := c.secrets()
	for _, cookie := range given {
		if len(cookie.Value) >= minCookieBytes {
			values = append(values[:len(values):len(values)], cookie.Value)
		}
	}
	c.values.Store(&values)
}

// addTo lets a configured or forwarded cookie of the same name win.
func (c *cookies) addTo(request *http.Request) {
	for _, cookie := range c.jar.Cookies(request.URL) {
		if _, err := request.Cookie(cookie.Name); err != nil {
			request.AddCookie(cookie)
		}
	}
}

// secrets returns the values to redact from what the server says.
func (c *cookies) secrets() []string { return *c.values.Load() }
