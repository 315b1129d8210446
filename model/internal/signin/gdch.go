package signin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"time"

	"cloud.google.com/go/auth/credentials"
	"golang.org/x/oauth2"

	"github.com/bridle/bridle/runtime/revision"
)

// GDCH returns what gives a model the bearer token of its service account on Google Distributed Cloud. It does no I/O.
func GDCH(cfg *revision.Model) func(context.Context) (string, error) {
	login := &Login{Service: "Google Distributed Cloud", TLS: cfg.TLS}
	login.Grant = func(ctx context.Context, plain *http.Client) (*oauth2.Token, error) {
		key, err := gdchKey(cfg)
		if err != nil {
			return nil, err
		}
		// The library overwrites the TLS settings of its client's transport, and replaces one of another type.
		// So it gets a transport that only hands requests on.
		front := &http.Transport{}
		front.RegisterProtocol("https", plain.Transport)
		front.RegisterProtocol("http", plain.Transport)
		// These credentials serve once, as kept ones would refresh in the background whatever the options say.
		account, err := credentials.NewCredentialsFromJSON(credentials.GDCHServiceAccount, key, &credentials.DetectOptions{
			STSAudience: cfg.TokenExchange.GDCH.Audience,
			Client:      &http.Client{Transport: front, CheckRedirect: refuseRedirect},
			Logger:      slog.New(slog.DiscardHandler), // its own can be made to print tokens
		})
		if err != nil {
			return nil, err
		}
		token, err := account.Token(ctx)
		if err != nil {
			return nil, err
		}
		if token.Value == "" {
			return nil, errors.New("the answer has no access_token")
		}
		return &oauth2.Token{AccessToken: token.Value, Expiry: cmp.Or(token.Expiry, time.Now().Add(time.Hour))}, nil
	}
	return login.Token
}

// refuseRedirect keeps the signed assertion, which is in the body, from any other address.
func refuseRedirect(*http.Request, []*http.Request) error {
	return errors.New("the key's token_uri answers with a redirect")
}

// gdchKey returns the service account's key in the form that the library can use. Its errors quote none of it.
func gdchKey(cfg *revision.Model) (data []byte, err error) {
	data = []byte(cfg.GoogleKeyJSON)
	if len(data) == 0 && cfg.TokenExchange.GDCH.KeyPath != "" {
		data, err = os.ReadFile(cfg.TokenExchange.GDCH.KeyPath)
		if err != nil { // each time, so that it can be rotated
			return nil, err
		}
	}
	var key map[string]any
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &key) != nil || key["type"] != string(credentials.GDCHServiceAccount) {
		return nil, errors.New("the key is missing, or is not JSON of the type gdch_service_account")
	}
	private, _ := key["private_key"].(string)
	key["private_key"], err = p256Block([]byte(private))
	if err != nil {
		return nil, err
	}
	// The path is one on the machine that made the key, and the library insists on reading some file.
	key["ca_cert_path"] = os.DevNull
	return json.Marshal(key)
}

// p256Block returns the PEM block that holds a P-256 key. The library looks only at the first block, which OpenSSL
// fills with the curve's parameters, and panics at a larger curve.
func p256Block(text []byte) (string, error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
		if err != nil {
			key, err = x509.ParseECPrivateKey(block.Bytes)
		}
		if private, ok := key.(*ecdsa.PrivateKey); err == nil && ok && private.Curve == elliptic.P256() {
			return string(pem.EncodeToMemory(block)), nil
		}
	}
	return "", errors.New("the key's private_key is not a P-256 key in PEM")
}
