package queue

import (
	"math/rand/v2"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/store"
)

const (
	// downAfter is how many jobs in a row must fail their first attempt before
	// the destination is blamed. Retries prove nothing: their items may be bad.
	downAfter = 5
	// Pauses between probes are short because a good event may be waiting behind bad ones.
	minProbePause = 250 * time.Millisecond
	maxProbePause = 5 * time.Second
	// maxRetryAfter keeps one absurd header from stopping a destination for good.
	maxRetryAfter = time.Hour

	// A slot is handed about handful's worth of calls at once, up to maxDepth,
	// so that it does not idle during the round trip to the dispatcher.
	handful  = 40 * time.Millisecond
	maxDepth = 8
)

// health is what recent attempts say about a destination.
type health struct {
	down         bool
	failures     int
	probes       int
	failedProbes int
	notBefore    store.Time

	failingSince store.Time
	lastSuccess  store.Time
	lastError    string
	stalled      string
	// callTime is a moving average; 0 until a call has succeeded.
	callTime time.Duration
}

func (h *health) depth() int {
	if h.callTime == 0 || h.failures > 0 {
		return 1
	}
	return min(maxDepth, 1+int(handful/h.callTime))
}

func (h *health) observe(f finished, retry config.Retry, now store.Time) {
	if f.Status == destinations.NotStarted {
		if f.Detail != "" {
			h.stalled = f.Detail
		}
		return
	}
	if f.Lost {
		return
	}
	h.stalled = ""
	h.callTime += (f.Took-h.callTime)/8 + 1
	if f.RetryAfter > 0 {
		h.notBefore = max(h.notBefore, now+int64(min(f.RetryAfter, maxRetryAfter)))
	}
	switch f.Status {
	case destinations.Done:
		h.lastSuccess, h.lastError = now, ""
		h.answered()
	case destinations.Refused:
		h.answered()
	default:
		h.failed(f, retry, now)
	}
}

func (h *health) answered() {
	h.down, h.failures, h.failedProbes, h.failingSince = false, 0, 0, 0
}

func (h *health) failed(f finished, retry config.Retry, now store.Time) {
	h.lastError = f.Detail
	if h.failingSince == 0 {
		h.failingSince = now
	}
	if f.lane().failingSince == 0 {
		h.failures++
	}
	if f.flight.probe && f.Job == 0 {
		h.failedProbes++
	}
	if h.down = h.down || h.failures >= downAfter; h.down {
		pause := max(min(retry.First, minProbePause), time.Duration(now-h.failingSince)/10)
		h.notBefore = max(h.notBefore, now+int64(min(pause, retry.Max, maxProbePause)))
	}
}

// backoff returns the wait after a lane's nth failure: doubling from First up
// to Max, less a random quarter so that lanes drift apart.
func backoff(retry config.Retry, attempts int64, retryAfter time.Duration) time.Duration {
	wait := retry.First
	for ; attempts > 1 && wait < retry.Max; attempts-- {
		wait *= 2
	}
	wait = min(wait, retry.Max)
	return max(wait-rand.N(wait/4+1), min(retryAfter, maxRetryAfter))
}
