package chaos

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

// blow is one fault's victims and luck.
type blow struct {
	*world
	number int
	site   *site
	worker *workerSlot
	random *rand.Rand
}

// linger waits between half of a time and all of it.
func (b blow) linger(longest time.Duration) {
	time.Sleep(longest/2 + time.Duration(b.random.Int64N(int64(longest/2))))
}

// freshItem is outside every history.
func (b blow) freshItem(cms string) item { return item{cms, 1_000_000_000 + b.number} }

// fault breaks something and mends it. Faults with different locks overlap.
type fault struct {
	name   string
	lock   func(blow) *sync.Mutex
	strike func(blow)
}

func ofGateway(b blow) *sync.Mutex { return &b.site.gatewayLock }
func ofTargets(b blow) *sync.Mutex { return &b.site.targetsLock }
func ofWorker(b blow) *sync.Mutex  { return &b.worker.lock }
func ofRedis(b blow) *sync.Mutex   { return &b.redisLock }

var faults = []fault{
	{"gateway killed", ofGateway, killGateway},
	{"gateway killed, and again as it starts", ofGateway, killGatewayTwice},
	{"gateway killed in its first migration", ofGateway, killFirstStart},
	{"gateway and its backup killed", ofGateway, killBackup},
	{"disk full", ofGateway, fillDisk},
	{"gateway's clock set back", ofGateway, func(b blow) { jumpClock(b, -365*24*time.Hour) }},
	{"gateway's clock set forward", ofGateway, func(b blow) { jumpClock(b, time.Hour) }},
	{"CMS's clock jumps", ofGateway, jumpCMSClock},
	{"worker killed", ofWorker, killWorker},
	{"worker frozen past its deadline", ofWorker, freezeWorker},
	{"Redis killed", ofRedis, killRedis},
	{"Redis emptied", ofRedis, emptyRedis},
	{"Redis failed over", ofRedis, func(b blow) { b.redis.FailOver(b.t) }},
	{"destinations hang", ofTargets, misbehave(hang)},
	{"destinations reset", ofTargets, misbehave(reset)},
	{"destinations take calls and reset", ofTargets, misbehave(takeAndReset)},
	{"destinations take calls late", ofTargets, misbehave(landLate)},
	{"an index write lands after its item's removal", ofTargets, func(b blow) { b.site.overtakeWrite(b.freshItem(willo), lateness) }},
	{"destinations drip bytes", ofTargets, misbehave(answerForEver(1, 50*time.Millisecond))},
	{"destinations answer without end", ofTargets, misbehave(answerForEver(32<<10, time.Millisecond))},
}

func killGateway(b blow) {
	kill(b.t, b.site.Process)
	b.linger(200 * time.Millisecond)
	b.site.Serve()
}

func killGatewayTwice(b blow) {
	kill(b.t, b.site.Process)
	starting := testserver.Start(b.t, harness.Command(b.t, b.site.Dir, "serve"))
	b.linger(60 * time.Millisecond)
	kill(b.t, starting)
	b.site.Serve()
}

func killFirstStart(b blow) {
	g := harness.New(b.t, harness.InProcess, harness.BothSources)
	interruptFirstStart(b.t, g, b.random)
	g.Willo("blog").Deliver(adapters.Sample{})
	kill(b.t, g.Process)
}

// interruptFirstStart kills a new gateway just after it has created its database, then starts it.
func interruptFirstStart(t *testing.T, g *harness.Gateway, random *rand.Rand) {
	t.Helper()
	first := testserver.Start(t, harness.Command(t, g.Dir, "serve"))
	first.Await(t, "the database file", func() bool {
		_, err := os.Stat(databaseOf(g))
		return err == nil
	})
	time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
	kill(t, first)
	g.Serve()
}

// killBackup strikes once a backup has a file. What then bears the backup's name must be whole.
func killBackup(b blow) {
	dir := b.t.TempDir()
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "backup.db")
	backup := testserver.Start(b.t, harness.Command(b.t, b.site.Dir, "backup", file))
	backup.Await(b.t, "the backup's start", func() bool {
		files, _ := os.ReadDir(dir)
		return len(files) > 0
	})
	time.Sleep(time.Duration(b.random.IntN(30)) * time.Millisecond)
	// The next gateway recovers a log that the backup is still reading.
	killGateway(b)
	backup.Kill()
	require.LessOrEqual(b.t, backup.ExitCode(), 0, backup.Output())
	if _, err := os.Stat(file); err == nil {
		require.Equal(b.t, "ok", ask[string](b.t, file, "PRAGMA quick_check"))
	}
}

// fillDisk makes every write to a file fail, in the gateway's process alone.
func fillDisk(b blow) {
	limitFileSize := func(limit string) {
		output, err := exec.CommandContext(b.t.Context(), b.prlimit, "--pid", strconv.Itoa(b.site.PID()), "--fsize="+limit+":").CombinedOutput()
		require.NoError(b.t, err, "%s", output)
	}
	cms, ping := b.site.load.cms[willo], adapters.Sample{Type: event.Ping}
	limitFileSize("0")
	reply, err := cms.Send(b.t.Context(), ping)
	require.NoError(b.t, err)
	require.Equal(b.t, http.StatusServiceUnavailable, reply.Code)
	b.linger(time.Second)
	limitFileSize("unlimited")
	cms.Deliver(ping)
}

// jumpClock restarts the gateway with the queue's stored times shifted, which
// it cannot tell from a jump of the clock. Half of the work dates from before
// an earlier jump the other way.
func jumpClock(b blow, jump time.Duration) {
	b.site.tamper(fmt.Sprintf(`
		UPDATE lanes SET due = due - (%[1]d), queued_at = iif(item %% 2, queued_at - (%[1]d), queued_at),
			deadline = iif(deadline, deadline - (%[1]d), 0), recheck_at = iif(recheck_at, recheck_at - (%[1]d), 0),
			failing_since = iif(failing_since, failing_since - (%[1]d), 0);
		UPDATE jobs SET queued_at = queued_at - (%[1]d);
		UPDATE calls SET at = at - (%[1]d)`, jump))
}

// jumpCMSClock signs at a wrong time, then dates a publish a year ahead, which must not outlive its removal.
func jumpCMSClock(b blow) {
	for name, cms := range b.site.load.cms {
		it := b.freshItem(name)
		published := &change{item: it, is: event.Published, at: time.Now().AddDate(1, 0, 0)}
		body, err := cms.Adapter.Sample(published.sample())
		require.NoError(b.t, err)
		for _, offset := range []time.Duration{-time.Hour, time.Hour} {
			signed, err := cms.Adapter.Sign(body, "mistimed", time.Now().Add(offset))
			require.NoError(b.t, err)
			reply, err := cms.PostSigned(b.t.Context(), signed)
			require.NoError(b.t, err)
			require.Equal(b.t, http.StatusUnauthorized, reply.Code)
		}
		b.site.load.deliver(&webhook{change: published})
		b.site.load.deliver(&webhook{change: &change{item: it, step: 1, is: event.Removed, at: time.Now().Add(time.Second)}})
	}
}

func killWorker(b blow) {
	kill(b.t, b.worker.Process)
	b.linger(500 * time.Millisecond)
	b.worker.Process = b.workerHome.StartWorker()
}

func freezeWorker(b blow) {
	b.worker.Signal(syscall.SIGSTOP)
	time.Sleep(pastDeadline)
	b.worker.Signal(syscall.SIGCONT)
	// Its stale calls go out before it can be frozen again.
	b.linger(500 * time.Millisecond)
}

func killRedis(b blow) {
	master, replica := b.redis.Servers(b.t)
	replica.Kill()
	master.Kill()
	b.linger(700 * time.Millisecond)
	b.redis.Restart(b.t, master)
	b.redis.Restart(b.t, replica)
}

func emptyRedis(b blow) {
	master, _ := b.redis.Servers(b.t)
	require.NoError(b.t, master.Client(b.t, "").FlushAll(b.t.Context()).Err())
}

func misbehave(how misbehaviour) func(blow) {
	return func(b blow) {
		for _, d := range []*target{b.site.stream, b.site.index, b.site.trigger} {
			d.mood.Store(&how)
			defer d.mood.Store(nil)
		}
		b.linger(1500 * time.Millisecond)
	}
}

// overtakeWrite holds back the index write of a publish until the item's removal has landed, or for longest.
func (s *site) overtakeWrite(it item, longest time.Duration) {
	held, hold := context.WithCancel(s.t.Context())
	defer hold()
	overtaken, overtake := context.WithCancel(s.t.Context())
	defer overtake()
	s.index.mood.Store(new(misbehaviour(func(c call) {
		switch {
		case !bytes.Contains(c.body, []byte(strconv.Itoa(it.id))):
			c.take()
		case strings.HasSuffix(c.request.URL.Path, "/delete-batch"):
			c.take()
			overtake()
		default:
			c.hangUp()
			hold()
			awaitEnd(overtaken, longest)
			c.takeSilently()
		}
	})))
	defer s.index.mood.Store(nil)
	s.load.deliver(&webhook{change: &change{item: it, is: event.Published, at: time.Now().Add(-time.Second)}})
	// Behind a backlog the write may not come in time, and then nothing is held.
	awaitEnd(held, 3*longest)
	s.load.deliver(&webhook{change: &change{item: it, step: 1, is: event.Removed, at: time.Now()}})
	awaitEnd(overtaken, longest)
}

func awaitEnd(ctx context.Context, longest time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(longest):
	}
}
