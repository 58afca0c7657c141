package gateway

import (
	"slices"
	"sync"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
)

// Refusal counts the requests to one source that were refused for one cause.
type Refusal struct {
	// Source is empty for requests to a source that does not exist.
	Source string         `json:"source"`
	Cause  adapters.Cause `json:"cause"`
	Status int            `json:"status"`
	// Message is what the latest one was told.
	Message string    `json:"message"`
	Count   int64     `json:"count"`
	Last    time.Time `json:"last"`
}

// Refusals is all that is kept of refused requests: a count per source and
// cause, in memory, so that no flood can fill the disk.
type Refusals struct {
	mu     sync.Mutex
	counts []Refusal
}

func (r *Refusals) add(source string, rejected *rejection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := slices.IndexFunc(r.counts, func(count Refusal) bool { return count.Source == source && count.Cause == rejected.cause })
	if n < 0 {
		n = len(r.counts)
		r.counts = append(r.counts, Refusal{Source: source, Cause: rejected.cause, Status: rejected.status})
	}
	count := &r.counts[n]
	count.Message, count.Last = rejected.message, time.Now().UTC()
	count.Count++
}

// List returns the counts since start-up, latest first.
func (r *Refusals) List() []Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(slices.Values(r.counts), func(a, b Refusal) int { return b.Last.Compare(a.Last) })
}
