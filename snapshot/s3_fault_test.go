package snapshot

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// A fault handles a request in place of the real server, to which it may pass the request on.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// proxy returns the variable that leads a store through the fault.
func (p s3Place) proxy(t *testing.T, handle fault) string {
	target, err := url.Parse(p.server.URL)
	rig.Must(t, err)
	server := httputil.NewSingleHostReverseProxy(target)
	server.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		handle(w, r, server)
	}))
	t.Cleanup(proxy.Close)
	return "AWS_ENDPOINT_URL=" + proxy.URL
}

// nextTime applies a fault to one matching request each time that armed is set.
func nextTime(armed *atomic.Bool, method, pathPart string, handle fault) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == method && strings.Contains(r.URL.RequestURI(), pathPart) && armed.Swap(false) {
			handle(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}
}

func status(code int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// afterLanding lets the server carry out the request, and then replaces its reply.
func afterLanding(reply fault) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(httptest.NewRecorder(), r)
		reply(w, r, server)
	}
}

func cutBody(w http.ResponseWriter, r *http.Request, server http.Handler) {
	whole := httptest.NewRecorder()
	server.ServeHTTP(whole, r)
	maps.Copy(w.Header(), whole.Header())
	_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	w.(http.Flusher).Flush()
	hangUp(w, r, server)
}

// prepare opens a store whose next matching request meets the fault whenever arm is called.
func (p s3Place) prepare(t *testing.T, method, pathPart string, handle fault, variables ...string) (store *s3Store, arm func()) {
	var armed atomic.Bool
	spent := func() {
		if armed.Load() {
			t.Error("no request met the fault")
		}
	}
	t.Cleanup(spent)
	endpoint := p.proxy(t, nextTime(&armed, method, pathPart, handle))
	return p.openWith(t, append(variables, endpoint)...), func() { spent(); armed.Store(true) }
}

func TestS3Faults(t *testing.T) {
	t.Parallel()
	server := rig.S3(t)
	run := func(name string, test func(*testing.T, s3Place)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newS3Place(server))
		})
	}
	run("a damaged pack is written again", testPackRepair)
	for name, handle := range map[string]fault{
		"a lost request":     hangUp,
		"a lost reply":       afterLanding(hangUp),
		"503":                status(http.StatusServiceUnavailable),
		"500 after landing":  afterLanding(status(http.StatusInternalServerError)),
		"409 before landing": status(http.StatusConflict), // https://github.com/apache/opendal/issues/6741
		"409 after landing":  afterLanding(status(http.StatusConflict)),
	} {
		run("a write rides out "+name, func(t *testing.T, p s3Place) {
			store, arm := p.prepare(t, http.MethodPut, "/slot-", handle)
			arm()
			head := write(t, store, "a", Head{}, "one")
			arm()
			head = write(t, store, "a", head, "two")
			wantLog(t, p.open(t), "a", head, "one", "two")
			arm()
			rig.Must(t, store.Delete(t.Context(), "a", head))
			wantLog(t, p.open(t), "a", Head{})
		})
	}
	for name, pathPart := range map[string]string{"an object": "/slot-", "a listing": "list-type"} {
		run("a read rides out "+name+" cut short", func(t *testing.T, p s3Place) {
			store, arm := p.prepare(t, http.MethodGet, pathPart, cutBody)
			head := write(t, store, "a", Head{}, "one", "two")
			arm()
			wantLog(t, store, "a", head, "one", "two")
		})
	}
	run("a rival takes the slot between attempts", testRivalBetweenAttempts)
	run("409 for an existing object", test409ForExisting)
	run("a store that ignores the condition", testUnfenced)
	run("a full store", testFullBucket)
	run("an interrupted delete", testInterruptedDelete)
	run("a delete overtakes a read", testDeleteOvertakesRead)
	run("a delete overtakes a pack", testDeleteOvertakesPack)
	run("a lost index entry", testLostIndexEntry)
	run("wrong settings", testWrongSettings)
	run("plain requests", testPlainRequests)
}

func testRivalBetweenAttempts(t *testing.T, p s3Place) {
	rival := p.open(t)
	head := write(t, rival, "a", Head{}, "one")
	store, arm := p.prepare(t, http.MethodPut, "/slot-", func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		_ = tryAppend(t, rival, "a", head)
		hangUp(w, r, server)
	})
	arm()
	wantError(t, tryAppend(t, store, "a", head), ErrConflict)
}

func test409ForExisting(t *testing.T, p s3Place) {
	store := p.openWith(t, p.proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		if reply.Code == http.StatusPreconditionFailed {
			w.WriteHeader(http.StatusConflict)
			return
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	stale := write(t, store, "a", Head{}, "one")
	write(t, store, "a", stale, "two")
	wantError(t, tryAppend(t, store, "a", stale), ErrConflict)
}

func testUnfenced(t *testing.T, p s3Place) {
	var broken atomic.Bool
	id, _ := p.server.LookupEnv("AWS_ACCESS_KEY_ID")
	secret, _ := p.server.LookupEnv("AWS_SECRET_ACCESS_KEY")
	ignoring := p.proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if broken.Load() && r.Header.Get("X-Amz-Date") != "" { // MinIO refuses Google's signature
			r.Header.Del("If-None-Match")
			r.Header.Del("Content-Length")
			r = signer.SignV4(*r, id, secret, "", "us-east-1")
		}
		server.ServeHTTP(w, r)
	})
	rejecting := p.proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotImplemented)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	head := write(t, p.openWith(t, ignoring), "a", Head{}, "one")

	// Having passed once does not let an endpoint off.
	broken.Store(true)
	store := p.openWith(t, ignoring)
	wantLog(t, store, "b", Head{})
	wantError(t, tryAppend(t, store, "b", Head{}), errUnfenced)
	wantLog(t, store, "b", Head{})

	for _, endpoint := range []string{ignoring, rejecting} {
		store := p.openWith(t, endpoint)
		wantLog(t, store, "a", head, "one")
		wantError(t, tryAppend(t, store, "a", Head{}), errUnfenced, "If-None-Match")
		wantError(t, store.Delete(t.Context(), "a", head), errUnfenced)
		wantLog(t, store, "a", head, "one")
	}
}

func testFullBucket(t *testing.T, p s3Place) {
	store, arm := p.prepare(t, http.MethodPut, "/slot-", status(http.StatusInsufficientStorage))
	head := write(t, store, "a", Head{}, "one")
	arm()
	wantError(t, tryAppend(t, store, "a", head), nil, "free some space")
	wantLog(t, store, "a", write(t, store, "a", head, "two"), "one", "two")
}

func testInterruptedDelete(t *testing.T, p s3Place) {
	store, arm := p.prepare(t, http.MethodGet, "slot-", status(http.StatusForbidden))
	for _, retryWithHead := range []bool{false, true} {
		head := write(t, p.open(t), "a", Head{}, "secret", "secret")
		arm()
		wantError(t, store.Delete(t.Context(), "a", head), nil)
		wantLog(t, store, "a", Head{})
		wantKeys(t, store, "", "a")
		if retryWithHead {
			wantError(t, store.Delete(t.Context(), "a", head), ErrConflict)
		} else {
			rig.Must(t, store.Delete(t.Context(), "a", Head{}))
		}
		wantErased(t, p, "secret")
		wantKeys(t, store, "")
	}
}

// deleteFirst is a fault that deletes log "a" before it passes the request on.
func deleteFirst(t *testing.T, rival Store) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		tail, err := rival.Read(t.Context(), "a", Head{})
		err = errors.Join(err, rival.Delete(t.Context(), "a", tail.Head))
		if err != nil {
			t.Error(err)
		}
		server.ServeHTTP(w, r)
	}
}

func testDeleteOvertakesRead(t *testing.T, p s3Place) {
	store, arm := p.prepare(t, http.MethodGet, "/slot-", deleteFirst(t, p.open(t)))
	write(t, store, "a", Head{}, numbered(5)...)
	arm()
	wantLog(t, store, "a", Head{})
}

func testDeleteOvertakesPack(t *testing.T, p s3Place) {
	store, arm := p.prepare(t, http.MethodPut, "/pack-", deleteFirst(t, p.open(t)))
	arm()
	write(t, store, "a", Head{}, numbered(packFanout)...)
	rig.Must(t, store.Close())
	wantErased(t, p, "record")
}

func testLostIndexEntry(t *testing.T, p s3Place) {
	store, arm := p.prepare(t, http.MethodPut, "/index/", status(http.StatusForbidden))
	arm()
	wantError(t, tryAppend(t, store, "a", Head{}), nil)
	tail, err := store.Read(t.Context(), "a", Head{})
	rig.Must(t, err)
	write(t, store, "a", tail.Head, "two")
	wantKeys(t, store, "", "a")
}

func testWrongSettings(t *testing.T, p s3Place) {
	noBucket, err := Open("s3://absent", p.server.LookupEnv)
	rig.Must(t, err)
	for advice, store := range map[string]Store{
		"create the bucket":         noBucket,
		"check the AWS credentials": p.openWith(t, "AWS_SECRET_ACCESS_KEY=hunter2"),
	} {
		for _, err := range append(each(t.Context(), store, "a"), listError(t.Context(), store)) {
			wantError(t, err, nil, "s3://", advice)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%v shows the key", err)
			}
		}
	}
}

// Many stores refuse the newer checksums, and a host inside a cluster has no name for each bucket.
func testPlainRequests(t *testing.T, p s3Place) {
	store := p.openWith(t, "AWS_REGION=", p.proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		request, _ := httputil.DumpRequest(r, false)
		for _, unwanted := range []string{"x-amz-checksum", "x-amz-trailer", "aws-chunked", "streaming-", "?location"} {
			if strings.Contains(strings.ToLower(string(request)), unwanted) || !strings.HasPrefix(r.URL.Path, "/"+p.server.Bucket+"/") {
				t.Errorf("want path style and no %s in\n%s", unwanted, request)
			}
		}
		server.ServeHTTP(w, r)
	}))
	wantLog(t, store, "a", write(t, store, "a", Head{}, "one"), "one")
}

func TestS3GoesAwayAndComesBack(t *testing.T) {
	t.Parallel()
	p := newS3Place(rig.S3(t))
	// With one attempt, the first write can meet the connection that MinIO drops after the probe's 412.
	hasty, patient := p.openWith(t, "AWS_MAX_ATTEMPTS=2"), p.openWith(t, "AWS_MAX_ATTEMPTS=100")
	head := write(t, hasty, "a", Head{}, "one")
	p.server.Stop()

	errs := append(each(t.Context(), hasty, "b"), listError(t.Context(), hasty), tryRead(t, hasty, "a", head))
	for _, err := range errs {
		wantError(t, err, nil, "that the store is running")
	}
	waiting := make(chan error)
	go func() { waiting <- tryAppend(t, patient, "a", head) }()
	p.server.Start()
	rig.Must(t, <-waiting)
	tail, err := hasty.Read(t.Context(), "a", head)
	rig.Must(t, err)
	wantLog(t, hasty, "a", write(t, hasty, "a", tail.Head, "three"), "one", "attempt", "three")
}
