package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
)

// post is one delivery of a history.
type post struct {
	cms  harness.CMS
	body []byte
	id   string
}

// history is what editors did on both CMSs, and what visitors see after it.
type history struct {
	posts []post
	// visible has the last publish or removal that visitors saw, by "source/id".
	visible map[string]adapters.Sample
}

// newHistory plays editors forward in time, so it shares no logic with the gateway.
// Each delivery is repeated up to three times, and all are shuffled.
func newHistory(t *testing.T, g *harness.Gateway, random *rand.Rand, items, steps int) history {
	t.Helper()
	h := history{visible: map[string]adapters.Sample{}}
	senders := map[string]harness.CMS{"blog": g.Willo("blog"), "site": g.Agility("site")}
	drafted := map[string]adapters.Sample{}
	clock := time.Now().Add(-time.Hour).Truncate(time.Second)
	for step := range steps {
		clock = clock.Add(time.Millisecond)
		source := []string{"blog", "site"}[random.IntN(2)]
		sample := change([]event.Type{event.Published, event.Removed}[random.IntN(2)], 1+random.IntN(items), clock)
		sample.Item.Version = int64(step + 1)
		key := source + "/" + sample.Item.ID
		switch dice := random.IntN(20); {
		case source == "blog" && dice == 0:
			sample.Type = event.SiteDeployed
			maps.Copy(h.visible, drafted)
			clear(drafted)
		case source == "blog" && dice < 6:
			sample.AwaitsDeploy = true
			drafted[key] = sample
		case source == "site" && dice < 4:
			sample.Type = event.Saved
		default:
			h.visible[key] = sample
			delete(drafted, key)
		}
		body, err := senders[source].Adapter.Sample(sample)
		require.NoError(t, err)
		for range 1 + random.IntN(3) {
			h.posts = append(h.posts, post{senders[source], body, fmt.Sprint(step, "-", random.IntN(2))})
		}
	}
	random.Shuffle(len(h.posts), func(i, j int) { h.posts[i], h.posts[j] = h.posts[j], h.posts[i] })
	return h
}

// send delivers every post. As a CMS with retries does, it repeats one only if it got no 200.
func (h history) send(t *testing.T, acknowledged func(count int64)) {
	t.Helper()
	var senders errgroup.Group
	senders.SetLimit(8)
	var count atomic.Int64
	for _, p := range h.posts {
		senders.Go(func() error {
			for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(20 * time.Millisecond) {
				if reply, _ := p.cms.Post(t.Context(), p.body, p.id); reply.Code == http.StatusOK {
					acknowledged(count.Add(1))
					return nil
				}
			}
			return fmt.Errorf("delivery %s was never acknowledged", p.id)
		})
	}
	assert.NoError(t, senders.Wait())
}

// awaitMatch waits until a receiver that applies whatever it takes holds what
// visitors see, and checks that no item ever went back in time on the way.
func (h history) awaitMatch(t *testing.T, receiver *harness.Receiver) {
	t.Helper()
	receiver.Await("the receiver to match the sites", func(calls []harness.Call) bool {
		held := map[string]event.Event{}
		for _, call := range harness.Taken(calls) {
			if e := call.Event; e.Item != nil {
				key := e.Source + "/" + e.Item.ID
				require.False(t, e.OccurredAt.Before(held[key].OccurredAt) || e.Sequence < held[key].Sequence, "%s went back", key)
				require.False(t, e.OccurredAt.After(h.visible[key].Time), "%s got a change that visitors never saw", key)
				held[key] = e
			}
		}
		for key, want := range h.visible {
			if held[key].Type != want.Type || !held[key].OccurredAt.Equal(want.Time) {
				return false
			}
		}
		return true
	})
}

func TestRandomHistoriesEndInTheRightState(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			harness.UnderBothRunners(t, func(t *testing.T, runner harness.Runner) {
				t.Helper()
				receiver := harness.NewReceiver(t)
				var mu sync.Mutex
				flaky := rand.New(rand.NewPCG(seed, 2))
				receiver.Answer(func(harness.Call, *http.Request) int {
					mu.Lock()
					defer mu.Unlock()
					return []int{200, 200, 200, 200, 200, 500, 429, 404, 302}[flaky.IntN(9)]
				})
				g := harness.Start(t, runner, webhookConfig(receiver.URL, "30s"))
				h := newHistory(t, g, rand.New(rand.NewPCG(seed, 1)), 30, 300)
				h.send(t, func(int64) {})
				h.awaitMatch(t, receiver)
			})
		})
	}
}

func TestNothingAcknowledgedIsLostInACrash(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		runner harness.Runner
		crash  func(*testing.T, *harness.Gateway)
	}{
		"gateway":            {harness.InProcess, func(_ *testing.T, g *harness.Gateway) { g.Serve() }},
		"gateway with Asynq": {harness.Asynq, func(_ *testing.T, g *harness.Gateway) { g.Serve() }},
		"worker": {harness.Asynq, func(_ *testing.T, g *harness.Gateway) {
			g.Worker.Kill()
			g.Worker = g.StartWorker()
		}},
		"Redis restarted empty": {harness.Asynq, func(t *testing.T, g *harness.Gateway) {
			t.Helper()
			g.Redis.Restart(t)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			receiver := harness.NewReceiver(t)
			g := harness.Start(t, c.runner, webhookConfig(receiver.URL, "3s"))
			h := newHistory(t, g, rand.New(rand.NewPCG(7, 1)), 200, 600)
			crashNow := make(chan struct{}, len(h.posts))
			go func() {
				defer close(crashNow)
				h.send(t, func(count int64) {
					if count%400 == 0 {
						crashNow <- struct{}{}
					}
				})
			}()
			for range crashNow {
				c.crash(t, g)
			}
			h.awaitMatch(t, receiver)
		})
	}
}
