package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

const (
	redisPassword    = "pass/word@of+the-master"
	sentinelPassword = "password-of-the-sentinel"
	pendingTasks     = "asynq:{cmsgate}:pending"
	archivedTasks    = "asynq:{cmsgate}:archived"
	activeTasks      = "asynq:{cmsgate}:active"
)

// queued is a gateway that delivers to one receiver through some Redis.
type queued struct {
	*harness.Gateway
	t        *testing.T
	receiver *harness.Receiver
}

// newQueued starts nothing. queueKeys are the keys of `queue`.
func newQueued(t *testing.T, timeout, queueKeys string) *queued {
	t.Helper()
	receiver := harness.NewReceiver(t)
	yaml := fmt.Sprintf("queue: {%s}\nlog: {level: debug}\n", queueKeys) + webhookConfig(receiver.URL, timeout)
	return &queued{Gateway: harness.New(t, harness.InProcess, yaml), t: t, receiver: receiver}
}

func redisKey(address string) string { return fmt.Sprintf("redis: %q", address) }

func (q *queued) start() *queued {
	q.Worker = q.StartWorker()
	q.Serve()
	return q
}

// send delivers a change of one item, and returns its event's id.
func (q *queued) send(what event.Type) string {
	return q.Agility("site").Deliver(change(what, 39, time.Now())).EventID
}

func (q *queued) awaitEvent(id string) {
	q.t.Helper()
	q.receiver.Await("the event "+id, func(calls []harness.Call) bool {
		taken := harness.Taken(calls)
		return len(taken) > 0 && taken[len(taken)-1].Event.ID == id
	})
}

// hold makes the receiver keep its calls open until release is called.
func (q *queued) hold() (release func()) {
	released := make(chan struct{})
	q.receiver.Answer(func(_ harness.Call, request *http.Request) int {
		select {
		case <-released:
			return http.StatusOK
		case <-request.Context().Done():
			return http.StatusServiceUnavailable
		}
	})
	return func() { close(released) }
}

func (q *queued) awaitCall() {
	q.t.Helper()
	q.receiver.Await("a call", func(calls []harness.Call) bool { return len(calls) > 0 })
}

// assertFirstAttempt checks that the one event so far took one call and one attempt.
func (q *queued) assertFirstAttempt() {
	q.t.Helper()
	q.AwaitLog("msg=delivered")
	assert.Regexp(q.t, `msg=delivered .*attempt=1 `, q.Output())
	assert.Len(q.t, q.receiver.Calls(), 1)
}

func (q *queued) assertNoPasswordLogged() {
	q.t.Helper()
	for _, secret := range []string{redisPassword, url.QueryEscape(redisPassword), sentinelPassword} {
		assert.NotContains(q.t, q.Output()+q.Worker.Output(), secret)
	}
}

func TestRedisWithAPassword(t *testing.T) {
	t.Parallel()
	for user, args := range map[string][]string{
		"":        {"--requirepass", redisPassword},
		"cmsgate": {"--user", "default", "off", "--user", "cmsgate", "on", ">" + redisPassword, "~asynq:*", "~cmsgate:*", "&asynq:*", "+@all", "-@dangerous", "+info"},
	} {
		t.Run("user="+user, func(t *testing.T) {
			t.Parallel()
			server := testserver.StartRedis(t, args...)
			q := newQueued(t, "30s", redisKey(fmt.Sprintf("redis://%s@%s/3", url.UserPassword(user, redisPassword), server.Address))).start()
			q.awaitEvent(q.send(event.Published))
			q.assertNoPasswordLogged()
			assert.NotContains(t, q.Output(), "maxmemory")
		})
	}
}

func TestAWrongRedisPasswordIsNamedAndLosesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t, "--requirepass", "another")
	q := newQueued(t, "30s", redisKey(fmt.Sprintf("redis://%s@%s", url.UserPassword("", redisPassword), server.Address))).start()
	id := q.send(event.Published)
	q.AwaitLog("cannot hand work to Redis: WRONGPASS")
	require.NoError(t, server.Client(t, "another").ConfigSet(t.Context(), "requirepass", redisPassword).Err())
	q.awaitEvent(id)
	q.assertFirstAttempt()
	q.assertNoPasswordLogged()
}

// loopbackCertificate writes a self-signed certificate for 127.0.0.1, and its key.
func loopbackCertificate(t *testing.T) (certificateFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	write := func(kind string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	return write("CERTIFICATE", certificate), write("PRIVATE KEY", private)
}

func TestRedisOverTLS(t *testing.T) {
	t.Parallel()
	certificate, key := loopbackCertificate(t)
	address := testserver.FreeAddress(t)
	_, port, _ := strings.Cut(address, ":")
	testserver.StartRedis(t, "--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no").AwaitListening(t, address)

	trusting := newQueued(t, "30s", redisKey("rediss://"+address)+fmt.Sprintf(", redis_ca_file: %q", certificate)).start()
	trusting.awaitEvent(trusting.send(event.Published))

	wary := newQueued(t, "30s", redisKey("rediss://"+address))
	wary.Serve()
	wary.send(event.Published)
	wary.AwaitLog("cannot hand work to Redis: tls: failed to verify certificate")
}

func TestSentinelCredentials(t *testing.T) {
	t.Parallel()
	escaped := url.QueryEscape(redisPassword)
	for name, c := range map[string]struct{ ofSentinel, ofMaster, beforeHost, inQuery string }{
		"one password":     {redisPassword, redisPassword, ":" + escaped + "@", ""},
		"an open Sentinel": {"", redisPassword, ":" + escaped + "@", ""},
		"two passwords":    {sentinelPassword, redisPassword, ":" + sentinelPassword + "@", "&username=default&password=" + escaped},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sentinel := testserver.StartSentinel(t, c.ofSentinel, c.ofMaster)
			q := newQueued(t, "30s", redisKey(strings.Replace(sentinel.URL(), "//", "//"+c.beforeHost, 1)+c.inQuery)).start()
			q.awaitEvent(q.send(event.Published))
			q.assertNoPasswordLogged()
		})
	}
}

func TestSentinelOptionsThatAvoidTheMasterAreRefused(t *testing.T) {
	t.Parallel()
	for _, query := range []string{"master_name=", "master_name=m&route_randomly=true", "master_name=m&replica_only=true"} {
		result := newQueued(t, "1s", redisKey("redis://:"+sentinelPassword+"@127.0.0.1:1?"+query)).Run("check")
		assert.Equal(t, 1, result.Code, query)
		assert.Contains(t, result.Stderr, "queue.redis")
		assert.NotContains(t, result.Stderr, sentinelPassword)
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := testserver.StartSentinel(t, "", "")
	// The first Sentinel of the list is down.
	address := fmt.Sprintf("redis://%s?master_name=%s&addr=%s", testserver.FreeAddress(t), testserver.MasterName, sentinel.Address)
	q := newQueued(t, "2s", redisKey(address)).start()
	release := q.hold()
	published := q.send(event.Published)
	q.awaitCall()
	removed := q.send(event.Removed)
	sentinel.FailOver(t)
	release()
	q.awaitEvent(removed)
	assert.Equal(t, published, harness.Taken(q.receiver.Calls())[0].Event.ID)
}

func TestNoSecretReachesRedis(t *testing.T) {
	t.Parallel()
	const path, header, signing = "/a-secret-path", "a-secret-header", "whsec_YS1zZWNyZXQtdGhhdC1zaWducy1vdXItY2FsbHMhISE="
	// Every write is appended to a file, as it was sent.
	dir := t.TempDir()
	server := testserver.StartRedis(t, "--dir", dir, "--appendonly", "yes", "--appendfsync", "always")
	receiver := harness.NewReceiver(t)
	receiver.Answer(func(harness.Call, *http.Request) int { panic(http.ErrAbortHandler) })
	g := harness.New(t, harness.InProcess, fmt.Sprintf(`queue: {redis: %q}
log: {level: debug}%s
destinations:
  hook: {type: webhook, url: %q, secret: %q, headers: {Authorization: %q}, retry: {first: 10ms}}
`, server.URL(), harness.BothSources, receiver.URL+path, signing, header))
	worker := g.StartWorker()
	g.Serve()
	id := g.Willo("blog").Deliver(change(event.Published, 412, time.Now())).EventID
	g.AwaitLog("attempt failed")

	files, err := filepath.Glob(filepath.Join(dir, "*", "*.incr.aof"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	written, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.Contains(t, string(written), id, "the task went through Redis")
	require.Contains(t, string(written), `"doubtful"`, "and so did its result")
	for _, secret := range []string{path, header, signing, harness.WilloSecret, harness.AgilitySecret, harness.AdminToken} {
		assert.NotContains(t, string(written)+g.Output()+worker.Output(), secret)
	}
}

func TestARedisThatEvictsIsWarnedOf(t *testing.T) {
	t.Parallel()
	q := newQueued(t, "30s", redisKey(testserver.StartRedis(t, "--maxmemory-policy", "allkeys-lru").URL())).start()
	q.awaitEvent(q.send(event.Published))
	for _, output := range []string{q.Output(), q.Worker.Output()} {
		assert.Regexp(t, `WARN.*set maxmemory-policy to noeviction.*allkeys-lru`, output)
	}
}

func TestAnswersGoOnWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	server.Kill()
	q := newQueued(t, "1s", redisKey(server.URL())).start()
	id := q.send(event.Published)
	q.AwaitLog("cannot hand work to Redis")
	server.Restart(t)
	q.awaitEvent(id)

	server.Kill()
	id = q.send(event.Removed)
	server.Restart(t)
	q.awaitEvent(id)

	server.Signal(syscall.SIGSTOP)
	id = q.send(event.Published)
	server.Signal(syscall.SIGCONT)
	q.awaitEvent(id)
}

func TestARedisThatRefusesDequeuesLosesNothing(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	allow := func(rule string) {
		require.NoError(t, server.Client(t, "").ACLSetUser(t.Context(), "default", rule).Err())
	}
	allow("-rpoplpush")
	q := newQueued(t, "30s", redisKey(server.URL())).start()
	id := q.send(event.Removed)
	q.AwaitLog("no worker took the task")
	assert.Regexp(t, `WARN.*rpoplpush`, q.Worker.Output())
	allow("+rpoplpush")
	q.awaitEvent(id)
	q.assertFirstAttempt()
}

func TestAFullRedisIsNamedAndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	q := newQueued(t, "30s", redisKey(server.URL())).start()
	q.awaitEvent(q.send(event.Published))
	q.AwaitLog("msg=delivered")
	client := server.Client(t, "")
	require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	id := q.send(event.Removed)
	q.AwaitLog("cannot hand work to Redis: OOM")
	require.NoError(t, client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	q.awaitEvent(id)
	assert.NotContains(t, q.Output(), "attempt failed")
}

func TestWaitingForAWorkerCostsNoAttempt(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	q := newQueued(t, "30s", redisKey(server.URL()))
	q.Serve()
	id := q.send(event.Published)
	q.Await(t, "two tasks to be withdrawn", func() bool { return strings.Count(q.Output(), "no worker took the task") >= 2 })
	assert.LessOrEqual(t, server.Client(t, "").LLen(t.Context(), pendingTasks).Val(), int64(1), "tasks do not pile up")
	q.StartWorker()
	q.awaitEvent(id)
	q.assertFirstAttempt()
}

func TestAStrandedTaskBlocksNothing(t *testing.T) {
	t.Parallel()
	for name, strand := range map[string]func(t *testing.T, client *redis.Client) bool{
		"archived": func(_ *testing.T, client *redis.Client) bool {
			archived, _ := asynq.NewInspectorFromRedisClient(client).ArchiveAllPendingTasks("cmsgate")
			return archived > 0
		},
		"active with no lease": func(t *testing.T, client *redis.Client) bool {
			t.Helper()
			return client.RPopLPush(t.Context(), pendingTasks, activeTasks).Err() == nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.StartRedis(t)
			client := server.Client(t, "")
			q := newQueued(t, "1s", redisKey(server.URL()))
			q.Serve()
			published := q.send(event.Published)
			q.Await(t, "a task to strand", func() bool { return strand(t, client) })
			q.StartWorker()
			q.awaitEvent(q.send(event.Removed))
			assert.Equal(t, published, q.receiver.Calls()[0].Event.ID)
			q.Await(t, "the archive to be swept", func() bool { return client.ZCard(t.Context(), archivedTasks).Val() == 0 })
		})
	}
}

func TestAWorkerThatIsStoppedFinishesItsCall(t *testing.T) {
	t.Parallel()
	q := newQueued(t, "30s", redisKey(testserver.StartRedis(t).URL())).start()
	release := q.hold()
	id := q.send(event.Published)
	q.awaitCall()
	q.Worker.Signal(syscall.SIGTERM)
	q.Worker.Await(t, "the shutdown", func() bool { return strings.Contains(q.Worker.Output(), "Waiting for all workers to finish") })
	release()
	assert.Zero(t, q.Worker.ExitCode())
	q.awaitEvent(id)
	q.assertFirstAttempt()
}
