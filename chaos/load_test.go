package chaos

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/internal/harness"
)

const (
	connections = 32
	// trickle spaces out the deliveries past the allowance, so that no fault meets an idle system.
	trickle    = 20 * time.Millisecond
	resendWait = 50 * time.Millisecond
	// patience is how long anything may go without progress.
	patience = time.Minute
)

// load plays both CMSs for one gateway, and remembers what it was answered.
type load struct {
	t   *testing.T
	cms map[string]harness.CMS
	// allowed is how many changes may be sent at full speed so far.
	allowed atomic.Int64
	// acknowledged counts the distinct changes that got a 200.
	acknowledged atomic.Int64
	// deployedAt is the time of the latest deploy that was sent, in Unix nanoseconds.
	deployedAt atomic.Int64

	mu      sync.Mutex
	changes []*change
	// forgotten are the changes that were sent again after a 200, and not called duplicates.
	forgotten []*change
}

// run sends a history until ctx ends, and then the deploy that releases all that is held.
func (l *load) run(ctx context.Context, h *history) {
	var senders sync.WaitGroup
	free := make(chan struct{}, connections)
	for ctx.Err() == nil && !l.t.Failed() {
		if l.acknowledged.Load() >= l.allowed.Load() {
			time.Sleep(trickle)
		}
		c := h.next()
		free <- struct{}{}
		senders.Go(func() {
			defer func() { <-free }()
			l.deliver(c)
		})
	}
	senders.Wait()
	l.deliver(deploy(h.clock))
}

// deliver sends a change until it is acknowledged, and never after: a 200 is a promise.
func (l *load) deliver(c *webhook) {
	cms, deliveryID := l.cms[c.item.cms], rand.Text()
	for began := time.Now(); !l.t.Failed(); time.Sleep(resendWait) {
		body, known := l.begin(c)
		reply, err := cms.Post(l.t.Context(), body, deliveryID)
		if err == nil && reply.Code != http.StatusServiceUnavailable {
			require.Equal(l.t, http.StatusOK, reply.Code, reply.Error)
			l.record(c.change, known, reply.Answer)
			return
		}
		require.Less(l.t, time.Since(began), patience, "the gateway does not answer: %v %s", err, reply.Error)
	}
}

// begin returns a change's body, and whether it has been acknowledged before.
func (l *load) begin(c *webhook) (body []byte, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.requests++; c.requests == 1 {
		var err error
		c.body, err = l.cms[c.item.cms].Adapter.Sample(c.sample())
		require.NoError(l.t, err)
		c.firstSent = time.Now()
		l.changes = append(l.changes, c.change)
	}
	if c.is == event.SiteDeployed {
		l.deployedAt.Store(max(l.deployedAt.Load(), c.at.UnixNano()))
	}
	return c.body, len(c.verdicts) > 0
}

func (l *load) record(c *change, known bool, answer gateway.Answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(c.verdicts) == 0 {
		c.eventID = answer.EventID
		l.acknowledged.Add(1)
	}
	c.verdicts = append(c.verdicts, answer.Status)
	if answer.EventID != c.eventID || (known && answer.Status != dedupe.Duplicate) {
		l.forgotten = append(l.forgotten, c)
	}
}
