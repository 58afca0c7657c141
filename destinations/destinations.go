// Package destinations is the contract between the queue and a target. Each
// folder below it makes one attempt and says what the answer means; order,
// retries and pacing belong to the queue.
package destinations

import (
	"context"
	"encoding/json"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
)

// Type is one type of destination, as registered in cmd.
type Type struct {
	// Name is the config's `type`.
	Name     string
	Defaults config.Policy
	// New decodes the destination's own keys. It does no I/O.
	New func(config.Destination) (Target, error)
}

// Target is a configured destination, safe for concurrent use. The one field
// that matches its kind is set. Every call returns once its context ends.
type Target struct {
	Stream  Stream
	Index   Index
	Trigger Trigger
}

// Stream takes events one by one.
type Stream interface {
	Send(ctx context.Context, e *event.Event) Outcome
}

// Index holds a document per item.
type Index interface {
	// Apply returns an outcome per change, in order. Done means that the engine
	// has applied it. No two changes share a key.
	Apply(ctx context.Context, changes []Change) []Outcome
	// Document returns what Apply would write for a change.
	Document(change Change) (json.RawMessage, error)
	// Lookup returns the engine's document for a key, or nil if it has none.
	Lookup(ctx context.Context, key string) (json.RawMessage, error)
	// Keys lists the documents that cmsgate wrote for a source. A missing index has none.
	Keys(ctx context.Context, source string) ([]string, error)
}

// Trigger starts something, once per burst of events.
type Trigger interface {
	Fire(ctx context.Context, summary Summary) Outcome
}

// Change is the state that an index should hold for one item.
type Change struct {
	// Event is the item's newest publish or removal.
	Event *event.Event `json:"event"`
	// Content is nil when the document must be absent.
	Content *event.Content `json:"content,omitempty"`
}

// MaxSummaryChanges bounds Summary.Changes.
const MaxSummaryChanges = 100

// Summary tells a trigger what changed since its last call.
type Summary struct {
	// ID stays the same while a call is retried with no new event.
	ID          string `json:"id"`
	Destination string `json:"destination"`
	// Events counts all the events behind the call.
	Events int `json:"events"`
	// Truncated says that Changes leaves some out, so everything should be rebuilt.
	Truncated bool `json:"truncated"`
	// Changes has the newest event of each item, newest first. An item that moved also has a line for its old URL.
	Changes []SummaryChange `json:"changes"`
}

// SummaryChange is one line of a Summary. An event with no item has no key.
type SummaryChange struct {
	Type       event.Type   `json:"type"`
	Action     event.Action `json:"action"`
	Source     string       `json:"source"`
	Key        string       `json:"key,omitempty"`
	Collection string       `json:"collection,omitempty"`
	Locale     string       `json:"locale,omitempty"`
	URL        string       `json:"url,omitempty"`
}

// Status is what an attempt came to.
type Status string

const (
	// Done means that the target took it.
	Done Status = "done"
	// Refused means that the target objects to this event or document, not to others.
	Refused Status = "refused"
	// Failed means that it did not take effect and may work later.
	Failed Status = "failed"
	// Doubtful means that it may have taken effect, or still may.
	Doubtful Status = "doubtful"
	// Gone means that the target wants no more calls.
	Gone Status = "gone"
	// NotStarted means that no call was made. Only workers and runners report it.
	NotStarted Status = "not_started"
)

// Outcome is the result of one attempt.
type Outcome struct {
	Status Status `json:"status"`
	// Detail is a short text for people. The worker masks configured secrets in it.
	Detail string `json:"detail,omitempty"`
	// RetryAfter is how long the target asked to be left alone.
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	// Ran says that a trigger's work surely started, so it counts against max_per_day however it ended.
	Ran bool `json:"ran,omitempty"`
}
