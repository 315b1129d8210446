//go:build linux

package soak

import (
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

var (
	full  = flag.Bool("full", false, "run at full size, and run the slow tests")
	seed  = flag.Uint64("seed", 1, "seed of the users' choices and of the moments of the kills")
	built = flag.String("binary", "", "absolute `path` of the binary to test, in place of one built from the checkout")
)

func binary(t *testing.T) string {
	if *built != "" {
		return *built
	}
	return rig.Bridle(t)
}

// patience is how long anything may take before it counts as stuck.
const patience = 2 * time.Minute

func size(short, long int) int {
	if *full {
		return long
	}
	return short
}

func onlyFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("slow: make soak runs it")
	}
}

// random gives each name its own sequence, so that choices do not depend on how goroutines interleave.
func random(name string) *rand.Rand {
	hash := fnv.New64()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

// A store is a location of sessions, and the variables that lead a process there.
type store struct {
	location string
	env      []string
}

func directory(t *testing.T) store { return store{location: t.TempDir()} }
func bucket(t *testing.T) store    { return inBucket(rig.S3(t)) }

func inBucket(s3 *rig.S3Server) store { return store{s3.Location("soak"), s3.Env()} }
