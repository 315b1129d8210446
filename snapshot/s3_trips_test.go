package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// A relay carries requests out of a synctest bubble to the real server. Each takes one tick of the bubble's clock,
// which stands still while the server works, so the ticks that pass are the sequential round trips.
type relay struct {
	requests  chan *http.Request
	responses chan *http.Response
}

const tick = time.Millisecond

func (r relay) RoundTrip(request *http.Request) (*http.Response, error) {
	time.Sleep(tick)
	r.requests <- request.WithContext(context.Background())
	return <-r.responses, nil
}

func (r relay) serve(t *testing.T) {
	transport := &http.Transport{DisableKeepAlives: true} // MinIO hangs up after a 412 without saying so
	for request := range r.requests {
		response, err := transport.RoundTrip(request)
		var body []byte
		if err == nil {
			body, err = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if err != nil {
			t.Error(err)
			response = &http.Response{StatusCode: http.StatusBadRequest}
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		r.responses <- response
	}
}

// counted runs test with a store of a new process.
func (p s3Place) counted(t *testing.T, test func(t *testing.T, store *s3Store)) {
	r := relay{make(chan *http.Request), make(chan *http.Response)}
	defer close(r.requests)
	go r.serve(t)
	keys, err := p.server.Client.GetCreds()
	rig.Must(t, err)
	now := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now)) // the server refuses a signature from the year 2000, where the bubble starts
		store := p.openWith(t)
		client, err := minio.NewCore(p.server.Client.EndpointURL().Host, &minio.Options{
			Creds: credentials.NewStaticV4(keys.AccessKeyID, keys.SecretAccessKey, ""), Region: "us-east-1", Transport: r,
		})
		rig.Must(t, err)
		store.bucket.client = client
		test(t, store)
	})
}

func wantTrips(t *testing.T, what string, want int, do func()) {
	t.Helper()
	start := time.Now()
	do()
	if got := int(time.Since(start) / tick); got != want {
		t.Errorf("%s took %d sequential round trips, want %d", what, got, want)
	}
}

func (p s3Place) wantWake(t *testing.T, trips int, head Head, texts []string) {
	t.Helper()
	p.counted(t, func(t *testing.T, store *s3Store) {
		wantTrips(t, fmt.Sprint("waking ", len(texts), " commits"), trips, func() { wantLog(t, store, "a", head, texts...) })
	})
}

func (p s3Place) wantPacks(t *testing.T, want ...run) {
	t.Helper()
	found, err := p.log(t, "a").survey(t.Context())
	rig.Must(t, err)
	for _, r := range want {
		if _, ok := found.packs[r]; !ok || len(found.packs) != len(want) {
			t.Fatalf("got packs %v, want %v", found.packs, want)
		}
	}
}

// plant stores segments for log "a" much faster than Append would: in packs of 256 while they fill one, then singly.
func (p s3Place) plant(t testing.TB, texts []string) (head Head) {
	log, segments := p.log(t, "a"), make([][]byte, len(texts))
	for i, text := range texts {
		var err error
		segments[i], head, err = encode(head, records(text))
		rig.Must(t, err)
	}
	packed := (len(texts) - 1) / 256 * 256
	rig.Must(t, inParallel(t.Context(), len(texts), func(ctx context.Context, i int) error {
		if slot := uint64(i + 1); i >= packed {
			return log.bucket.put(ctx, log.slotName(slot), segments[i])
		} else if i%256 == 0 {
			return log.bucket.put(ctx, log.packName(run{slot, slot + 255}), slices.Concat(segments[i:i+256]...))
		}
		return nil
	}))
	return head
}

// extend appends in another process, which lives until its packs are written.
func (p s3Place) extend(t testing.TB, head Head, texts []string) Head {
	store := p.openWith(t)
	defer store.Close()
	return write(t, store, "a", head, texts...)
}

func TestS3RoundTrips(t *testing.T) {
	t.Parallel()
	server := rig.S3(t)
	for name, test := range map[string]func(*testing.T, s3Place){
		"a turn":           testTripsOfATurn,
		"2,000 turns":      testTripsOfALongLog,
		"a reused key":     testTripsOfAReusedKey,
		"list":             testTripsOfList,
		"bad packs":        testBadPacks,
		"oversize commits": testOversizeCommits,
	} {
		t.Run(name, func(t *testing.T) { test(t, newS3Place(server)) })
	}
}

func testTripsOfATurn(t *testing.T, p s3Place) {
	p.counted(t, func(t *testing.T, store *s3Store) {
		wantTrips(t, "a bucket's very first commit", 3, func() { write(t, store, "first", Head{}, "one") })
	})
	p.counted(t, func(t *testing.T, store *s3Store) {
		wantTrips(t, "waking a new log", 1, func() { wantLog(t, store, "a", Head{}) })
		wantTrips(t, "a process's first commit", 2, func() { write(t, store, "second", Head{}, "one") })
		texts, heads := numbered(20), []Head{{}}
		for i, text := range texts {
			wantTrips(t, "committing "+text, 1, func() { heads = append(heads, write(t, store, "a", heads[i], text)) })
		}
		for behind, trips := range map[int]int{0: 1, 3: 1, 6: 1, 7: 3, 19: 3} {
			wantTrips(t, fmt.Sprint("catching up by ", behind), trips, func() {
				wantTail(t, store, "a", heads[20-behind], Tail{Records: records(texts[20-behind:]...), Head: heads[20]})
			})
		}
		for behind, trips := range map[int]int{0: 1, 2: 3} {
			wantTrips(t, fmt.Sprint("following from ", behind, " behind"), trips, func() { rig.Value(store.Follow(t.Context(), "a", heads[20-behind], unlimited)) })
		}
		rig.Must(t, store.PutBlob(t.Context(), "blob", nil))
		wantTrips(t, "putting a known blob", 1, func() { rig.Must(t, store.PutBlob(t.Context(), "blob", nil)) })
		short := write(t, store, "b", Head{}, "one")
		wantTrips(t, "deleting a short log", 5, func() { rig.Must(t, store.Delete(t.Context(), "b", short)) })
	})
}

func testTripsOfALongLog(t *testing.T, p s3Place) {
	texts := numbered(6015)
	head := p.plant(t, texts[:5935]) // as if two writers in a row had died before they could pack
	p.wantWake(t, 3, head, texts[:5935])
	head = p.extend(t, head, texts[5935:])
	want := []run{{1, 4096}}
	for first := uint64(4097); first < 5888; first += 256 {
		want = append(want, run{first, first + 255})
	}
	for first := uint64(5889); first < 6000; first += 16 {
		want = append(want, run{first, first + 15})
	}
	p.wantPacks(t, want...)
	p.wantWake(t, 2, head, texts)
}

func testTripsOfAReusedKey(t *testing.T, p s3Place) {
	rig.Must(t, p.open(t).Delete(t.Context(), "a", p.extend(t, Head{}, numbered(3))))
	texts := numbered(275)
	head := p.extend(t, Head{}, texts)
	p.wantPacks(t, run{5, 260}, run{261, 276})
	p.wantWake(t, 2, head, texts)
}

func testTripsOfList(t *testing.T, p s3Place) {
	planter, keys := p.openWith(t), make([]string, 1001)
	rig.Must(t, inParallel(t.Context(), len(keys), func(ctx context.Context, i int) error {
		keys[i] = fmt.Sprintf("sessions/%04d", i)
		return planter.index.touch(ctx, flatten(keys[i]), 0)
	}))
	p.counted(t, func(t *testing.T, store *s3Store) {
		wantTrips(t, "listing 1,001 logs", 2, func() { wantKeys(t, store, "sessions/", keys...) })
	})
}

func testBadPacks(t *testing.T, p s3Place) {
	texts := numbered(35)
	head := p.extend(t, Head{}, texts)
	other := newS3Place(p.server)
	other.extend(t, Head{}, texts[:16])
	foreign := other.files(t)["logs/a/pack-0000000000000001-0000000000000010"]
	for _, change := range []func([]byte) []byte{
		flipBit(100),
		func([]byte) []byte { return foreign },
		func(pack []byte) []byte { return slices.Concat(split(t, pack)[:15]...) },
		removed,
	} {
		p.rewrite(t, p.log(t, "a").packName(run{1, 16}), change)
		wantLog(t, p.open(t), "a", head, texts...)
	}
}

func testOversizeCommits(t *testing.T, p s3Place) {
	texts := numbered(33)
	texts[3] = strings.Repeat("x", maxPackSize)
	head := p.extend(t, Head{}, texts)
	files := p.files(t)
	if marker, ok := files["logs/a/pack-0000000000000001-0000000000000010"]; !ok || len(marker) > 0 {
		t.Errorf("want an empty pack for the run that is too large, got %d bytes, %v", len(marker), ok)
	}
	p.wantPacks(t, run{1, 16}, run{17, 32})
	p.wantWake(t, 2, head, texts)
}
