package worker

import (
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
)

// Batch is work for one destination. It travels through Redis, so it holds no
// readable secret.
type Batch struct {
	Destination string      `json:"destination"`
	Kind        config.Kind `json:"kind"`
	// Sealed is the encrypted definition of a destination that is not in the config.
	Sealed []byte `json:"sealed,omitempty"`
	// No call starts after StartBy, and none lasts longer than Timeout.
	StartBy time.Time     `json:"start_by"`
	Timeout time.Duration `json:"timeout"`
	// Parallel is how many of Events are sent at a time.
	Parallel int `json:"parallel"`

	// The jobs: one of these is set, by Kind. No two jobs concern one item.
	Events  []*event.Event        `json:"events,omitempty"`
	Changes []destinations.Change `json:"changes,omitempty"`
	Summary *destinations.Summary `json:"summary,omitempty"`
}

// Jobs returns how many results the batch calls for.
func (b *Batch) Jobs() int {
	if b.Summary != nil {
		return 1
	}
	return len(b.Events) + len(b.Changes)
}

// Deadline is when the batch's last call has ended.
func (b *Batch) Deadline() time.Time { return b.StartBy.Add(b.Timeout) }

// Result is the outcome of one job.
type Result struct {
	// Job is the job's place in its batch.
	Job int `json:"job"`
	destinations.Outcome
	// Lost says that the attempt was cut short on our side, which tells nothing of the destination.
	Lost bool          `json:"lost,omitempty"`
	Took time.Duration `json:"took,omitempty"`
}

// Report takes results as they come. It is safe for concurrent use.
type Report func(...Result)

// Repeat returns the same result for every job of the batch.
func (b *Batch) Repeat(result Result) []Result {
	results := make([]Result, b.Jobs())
	for n := range results {
		results[n] = result
		results[n].Job = n
	}
	return results
}
