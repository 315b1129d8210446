package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/snapshot"
)

// userTag marks a record as a user's, since its key cannot be found without the agent's name.
func userTag(user string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(user))) }

// Erase deletes all that InStore has kept for a user. Records of the first release do not say whose they are, so those
// are found by the agents of the known owners, who may be any users. unclaimed counts the logs whose owner stays unknown.
func Erase(ctx context.Context, store snapshot.Store, user string, known []Owner) (unclaimed int, errs error) {
	isUsers := map[string]bool{}
	for _, owner := range known {
		isUsers[owner.folder()] = owner.User == user
		isUsers[Owner{owner.App, user}.folder()] = true
	}
	var keys []string
	for log, err := range store.List(ctx, "memory/") {
		if err != nil {
			return 0, err
		}
		keys = append(keys, log.Key)
		if _, settled := isUsers[path.Dir(log.Key)]; settled {
			continue
		}
		tag, err := readTag(ctx, store, log.Key)
		errs = errors.Join(errs, err)
		if tag != "" {
			isUsers[path.Dir(log.Key)] = tag == userTag(user)
		}
	}
	for _, key := range keys {
		switch erase, settled := isUsers[path.Dir(key)]; {
		case erase:
			errs = errors.Join(errs, snapshot.Remove(ctx, store, key))
		case !settled:
			unclaimed++
		}
	}
	return unclaimed, errs
}

// readTag returns the tag of a log's records, or "" if none has one that can be read.
func readTag(ctx context.Context, store snapshot.Store, key string) (string, error) {
	tail, err := store.Read(ctx, key, snapshot.Head{})
	if errors.Is(err, snapshot.ErrCorrupt) {
		return "", nil
	}
	for _, data := range tail.Records {
		var r record
		if json.Unmarshal(data, &r) == nil && r.User != "" {
			return r.User, nil
		}
	}
	return "", err
}
