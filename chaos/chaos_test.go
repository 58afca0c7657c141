package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

var (
	faultCount = flag.Int("faults", len(faults), "how many faults to cause; each kind comes once before any comes again")
	eventCount = flag.Int64("events", 3000, "how many distinct events to get acknowledged, at least")
	seed       = flag.Uint64("seed", 1, "decides the histories, and the order and victims of the faults")
)

// world is one gateway that delivers by itself, and two that share Redis and two workers.
type world struct {
	t       *testing.T
	prlimit string
	sites   []*site

	redis     *testserver.Sentinel
	redisLock sync.Mutex

	workerHome *harness.Gateway
	workers    [2]workerSlot
}

type workerSlot struct {
	*testserver.Process
	lock sync.Mutex
}

func startWorld(t *testing.T, random *rand.Rand) *world {
	t.Helper()
	harness.Binary(t)
	w := &world{t: t, prlimit: testserver.Program(t, "prlimit"), redis: testserver.StartSentinel(t, "", "")}
	search, queue := testserver.StartMeilisearch(t), fmt.Sprintf("queue: {redis: %q}", w.redis.URL())
	w.sites = []*site{newSite(t, "alone", "", search), newSite(t, "left", queue, search), newSite(t, "right", queue, search)}
	w.workerHome = harness.New(t, harness.InProcess, configOf(queue, w.sites[1:]...))
	for n := range w.workers {
		w.workers[n].Process = w.workerHome.StartWorker()
	}
	for _, s := range w.sites {
		interruptFirstStart(t, s.Gateway, random)
	}
	return w
}

// underLoad runs fn while every site's CMSs send.
func underLoad(t *testing.T, sites []*site, fn func()) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var loads sync.WaitGroup
	defer loads.Wait()
	defer stop()
	for n, s := range sites {
		loads.Go(func() { s.load.run(ctx, newHistory(rand.New(rand.NewPCG(*seed, uint64(n+1))))) })
	}
	fn()
}

func acknowledged(sites []*site) (total int64) {
	for _, s := range sites {
		total += s.load.acknowledged.Load()
	}
	return total
}

// advance lets the load go as far as allowed, and waits until it has reached awaited.
func advance(t *testing.T, sites []*site, allowed, awaited int64) {
	t.Helper()
	for _, s := range sites {
		s.load.allowed.Store(allowed/int64(len(sites)) + 1)
	}
	// A load that gets no answers fails the test.
	for acknowledged(sites) < awaited && !t.Failed() {
		time.Sleep(5 * time.Millisecond)
	}
}

// breakThings gives each fault an equal share of the events, and strikes a quarter of the way into it.
func (w *world) breakThings(random *rand.Rand) map[string]int {
	var striking sync.WaitGroup
	defer striking.Wait()
	var deck []int
	struck, share := map[string]int{}, *eventCount/int64(max(*faultCount, 1))
	for n := 0; n < *faultCount && !w.t.Failed(); n++ {
		if n%len(faults) == 0 {
			deck = random.Perm(len(faults))
		}
		f := faults[deck[n%len(faults)]]
		b := blow{
			world: w, number: n, random: rand.New(rand.NewPCG(random.Uint64(), 0)),
			site: w.sites[random.IntN(len(w.sites))], worker: &w.workers[random.IntN(len(w.workers))],
		}
		f.lock(b).Lock()
		advance(w.t, w.sites, int64(n+1)*share, int64(n)*share+share/4)
		w.t.Logf("%s fault %d, at %d events: %s (site %s)", time.Now().Format("15:04:05.000"), n+1, acknowledged(w.sites), f.name, b.site.name)
		struck[f.name]++
		striking.Go(func() {
			defer f.lock(b).Unlock()
			f.strike(b)
		})
	}
	advance(w.t, w.sites, *eventCount, *eventCount)
	return struck
}

func TestChaos(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*seed, 0))
	w := startWorld(t, random)
	began := time.Now()
	var struck map[string]int
	underLoad(t, w.sites, func() { struck = w.breakThings(random) })
	require.False(t, t.Failed(), "the run with -seed %d was cut short", *seed)
	loaded := time.Since(began)

	for _, s := range w.sites {
		for h, found := range s.check(patience) {
			t.Errorf("site %s, -seed %d: %s, %d times:\n%s", s.name, *seed, h, found.count, strings.Join(found.examples, "\n"))
		}
		t.Logf("site %s: %d events acknowledged; the stream took %d calls and the trigger %d",
			s.name, s.load.acknowledged.Load(), len(s.arrivals.read()), len(s.builds.read()))
		kill(t, s.Process)
	}
	for n := range w.workers {
		kill(t, w.workers[n].Process)
	}
	t.Logf("seed %d: %d faults of %d kinds over %d events; %s under load, %s to drain and check",
		*seed, *faultCount, len(struck), acknowledged(w.sites), loaded.Round(time.Second), (time.Since(began) - loaded).Round(time.Second))
}

// Each sabotage is planted in the database, so the gateway is the one that ships.
func TestTheCheckerNoticesSabotage(t *testing.T) {
	t.Parallel()
	harness.Binary(t)
	search := testserver.StartMeilisearch(t)
	for name, sabotage := range map[string]struct {
		triggers string
		causes   []harm
	}{
		"dedupe": {
			// Ids count as filed when they are not, so each restart forgets them.
			// An item's time goes too, or it would stop the repeat as stale.
			`CREATE TRIGGER forget AFTER INSERT ON events BEGIN
			 UPDATE upkeep SET filed_through = new.sequence; UPDATE items SET time = 0 WHERE id = new.item; END`,
			[]harm{repeatNotNoticed, letThroughTwice},
		},
		"ordering": {
			`CREATE TRIGGER undate AFTER INSERT ON events BEGIN UPDATE items SET time = 0 WHERE id = new.item; END`,
			[]harm{revivedInStream, revivedInIndex},
		},
		"holding": {
			`INSERT INTO sites VALUES ('holding-willo', 'b7e2', 1 << 62)`,
			[]harm{releasedEarly},
		},
		"outbox": {
			`CREATE TRIGGER lose_lanes BEFORE INSERT ON lanes WHEN new.item % 3 = 1 BEGIN SELECT RAISE(IGNORE); END;
			 CREATE TRIGGER lose_jobs BEFORE INSERT ON jobs WHEN new.item % 3 = 1 OR new.item = 0 AND new.sequence % 2 BEGIN SELECT RAISE(IGNORE); END`,
			[]harm{lostByStream, lostByIndex, lostByTrigger},
		},
		"rewriting": {
			`CREATE TRIGGER trust AFTER UPDATE ON lanes WHEN new.recheck_at != 0 BEGIN
			 UPDATE lanes SET recheck_at = 0 WHERE destination = new.destination AND item = new.item; END`,
			[]harm{revivedInIndex},
		},
		"dispatch": {
			`CREATE TRIGGER strand AFTER INSERT ON lanes WHEN new.item % 3 = 1 BEGIN
			 UPDATE lanes SET due = 1 << 62 WHERE destination = new.destination AND item = new.item; END`,
			[]harm{stuck},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sites := []*site{newSite(t, name, "", search)}
			sites[0].Serve()
			sites[0].tamper(sabotage.triggers)
			underLoad(t, sites, func() {
				if name == "rewriting" {
					sites[0].overtakeWrite(item{willo, 1_000_000_000}, patience)
				}
				for sent := int64(100); sent <= 600; sent += 100 {
					advance(t, sites, sent, sent)
					if name == "dedupe" {
						sites[0].Serve()
					}
				}
			})
			wait := patience
			if sabotage.causes[0] == stuck {
				wait = time.Second
			}
			found := sites[0].check(wait)
			for _, h := range sabotage.causes {
				assert.Contains(t, found, h)
			}
		})
	}
}
