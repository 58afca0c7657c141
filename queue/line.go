package queue

import (
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/store"
)

// State says whether a line is dispatched. Jobs are queued in every state.
type State string

const (
	// Active lines are dispatched.
	Active State = "active"
	// Paused is the operator's choice.
	Paused State = "paused"
	// Disabled follows an answer of 410.
	Disabled State = "disabled"
)

const (
	never       store.Time = math.MaxInt64
	oddSlotWait            = 20 * time.Millisecond
)

// Line is one destination's lanes, and what the dispatcher knows of them.
type Line struct {
	ID   int64
	Name string

	settings atomic.Pointer[Destination]

	state State
	// due is no later than the earliest lane's, so an idle line costs no query.
	due store.Time
	// calls counts the calls that running batches may be making.
	calls      int
	launchedAt store.Time
	health     health
	limiter    *rate.Limiter
	// reserved counts the test calls that keep a trigger's own back.
	reserved atomic.Int32

	// busy has the lanes with an attempt under way. Only the dispatcher uses it.
	busy map[int64]struct{}
}

// Policy returns the line's current policy, which must not be changed.
func (l *Line) Policy() *config.Policy { return &l.settings.Load().Policy }

func (l *Line) configure(destination *Destination, state State) {
	previous := l.settings.Swap(destination)
	if previous.Fingerprint != destination.Fingerprint {
		l.health.notBefore = 0
	}
	l.state, l.due = state, 0
	switch limit := destination.Policy.RateLimit; {
	case limit.Count == 0:
		l.limiter = nil
	case l.limiter == nil || previous.Policy.RateLimit != limit:
		perSecond := float64(limit.Count) / limit.Per.Seconds()
		// Calls are spread evenly; the small burst only makes up for the dispatcher's own pace.
		l.limiter = rate.NewLimiter(rate.Limit(perSecond), 1+int(perSecond/100))
	}
}

// allowance is how much a line may start now.
type allowance struct {
	calls int
	// depth is how many events each call's slot may be handed, to send in turn.
	depth int
	probe bool
	// newest makes a probe start from the back of the line.
	newest bool
}

// allowance returns what may start now or, if nothing, when to ask again.
func (l *Line) allowance(now store.Time) (allowance, store.Time) {
	free := l.Policy().Concurrency - l.calls
	if l.state != Active || free <= 0 || l.health.probes > 0 || l.reserved.Load() > 0 {
		return allowance{}, never
	}
	if at := max(l.due, l.health.notBefore); at > now {
		return allowance{}, at
	}
	// Slots free up in dribs, and batches would shrink with them. Whole ones cost
	// fewer rounds and fewer of a worker's places, so the odd slots wait a moment.
	if whole := min(maxParallel, l.Policy().Concurrency/4); whole > 1 && free >= whole {
		free -= free % whole
	} else if at := l.launchedAt + int64(oddSlotWait); whole > 1 && at > now {
		return allowance{}, at
	}
	granted := allowance{calls: free, depth: l.health.depth()}
	if l.health.down {
		granted = allowance{calls: 1, depth: 1, probe: true, newest: l.health.failedProbes%2 == 0}
	}
	if l.limiter != nil {
		tokens := l.limiter.TokensAt(store.TimeFrom(now))
		if tokens < 1 {
			return allowance{}, now + 1 + int64((1-tokens)/float64(l.limiter.Limit())*float64(time.Second))
		}
		granted.calls, granted.depth = min(granted.calls, int(tokens)), 1
	}
	return granted, now
}

// Status is a line's condition, as far as this process has seen.
type Status struct {
	State State
	// Down says that the destination is probed one attempt at a time.
	Down bool
	// FailingSince is the first failure since the last success.
	FailingSince time.Time
	LastSuccess  time.Time
	LastError    string
	// Stalled says why batches come back unstarted, such as that no worker runs.
	Stalled string
	// NotBefore is when the next call may start, after Retry-After or between probes.
	NotBefore time.Time
}

// Status returns a line's condition.
func (q *Queue) Status(line *Line) Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	h := &line.health
	return Status{
		State: line.state, Down: h.down, LastError: h.lastError, Stalled: h.stalled,
		FailingSince: store.TimeFrom(h.failingSince), LastSuccess: store.TimeFrom(h.lastSuccess), NotBefore: store.TimeFrom(h.notBefore),
	}
}

// observe lets a result steer the line at once, before it is recorded.
func (l *Line) observe(f finished, now store.Time) {
	if f.Status == destinations.Gone {
		l.state = Disabled
	}
	l.health.observe(f, l.Policy().Retry, now)
}
