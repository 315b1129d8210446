package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/redact"
)

// login is called only when a registry asks.
func (i *image) login(ctx context.Context, host string) (_ auth.Credential, err error) {
	i.sent, err = i.ownLogin(ctx, host)
	if err == nil && i.sent == auth.EmptyCredential {
		i.sent, err = i.machineLogin(ctx, host)
	}
	return i.sent, err
}

// ownLogin finds the host in the source's pull secrets.
func (i *image) ownLogin(ctx context.Context, host string) (auth.Credential, error) {
	names := []string{host}
	if host == "registry-1.docker.io" {
		names = append(names, "index.docker.io", "docker.io")
	}
	for n, config := range slices.Backward(i.configs) {
		store, err := credentials.NewMemoryStoreFromDockerConfig([]byte(cmp.Or(strings.TrimPrefix(config, "\uFEFF"), "{}")))
		if err != nil { // which can quote the password
			return auth.EmptyCredential, fmt.Errorf(`pull secret %d is not a Docker config with "auths" of a user and a password`, n+1)
		}
		for _, name := range names {
			if found, err := store.Get(ctx, name); err != nil || found != auth.EmptyCredential {
				return found, err
			}
		}
	}
	return auth.EmptyCredential, nil
}

// machineLogin finds what "docker login" stored.
func (i *image) machineLogin(ctx context.Context, host string) (auth.Credential, error) {
	dir := i.env.Get("DOCKER_CONFIG")
	if dir == "" {
		home := cmp.Or(i.env.Get("HOME"), i.env.Get("USERPROFILE"))
		if home == "" {
			return auth.EmptyCredential, nil
		}
		dir = filepath.Join(home, ".docker")
	}
	store, err := credentials.NewStore(filepath.Join(dir, "config.json"), credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, err
	}
	return credentials.Credential(store)(ctx, host)
}

// scrub takes credentials out of an error of the registry.
func (i *image) scrub(err error) error {
	err = httpx.Scrub(err)
	if err == nil {
		return nil
	}
	if text := loginRedactor(i.sent.Username, i.sent.Password, i.sent.RefreshToken, i.sent.AccessToken).Text(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// loginRedactor knows a user's secrets, as they are and as basic authentication sends them.
func loginRedactor(user string, secrets ...string) (r redact.Redactor) {
	for _, secret := range secrets {
		if secret != "" {
			r = r.With(secret, user+":"+secret)
		}
	}
	return r
}
