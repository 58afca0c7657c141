// Package event defines the one event type that every CMS is turned into, and
// the rule that orders events. It does no I/O.
package event

import (
	"encoding/json"
	"time"
)

// Type says what happened.
type Type string

// The types that a source can produce.
const (
	Published        Type = "content.published"
	Removed          Type = "content.removed"
	Saved            Type = "content.saved"
	AwaitingApproval Type = "content.awaiting_approval"
	Approved         Type = "content.approved"
	Declined         Type = "content.declined"
	SiteDeployed     Type = "site.deployed"
	SiteChanged      Type = "site.changed"
	Ping             Type = "ping"
	Unknown          Type = "unknown"
)

// Types lists every type that a source can produce.
func Types() []Type {
	return []Type{Published, Removed, Saved, AwaitingApproval, Approved, Declined, SiteDeployed, SiteChanged, Ping, Unknown}
}

// Action says what a copy of the site should do about an event.
type Action string

// Only Upsert and Remove move an item.
const (
	Upsert Action = "upsert"
	Remove Action = "remove"
	None   Action = "none"
)

// Action returns what events of this type ask for.
func (t Type) Action() Action {
	switch t {
	case Published:
		return Upsert
	case Removed:
		return Remove
	default:
		return None
	}
}

// Origin says how the gateway learned of an event.
type Origin string

// The origins.
const (
	FromWebhook  Origin = "webhook"
	FromSync     Origin = "sync"
	FromBackfill Origin = "backfill"
	FromReplay   Origin = "replay"
)

// Reason says why an item was removed, where the CMS tells.
type Reason string

// The reasons.
const (
	Unpublished Reason = "unpublished"
	Deleted     Reason = "deleted"
)

// Event is what destinations receive. Its JSON form is a public contract.
type Event struct {
	ID       string `json:"id"`
	Type     Type   `json:"type"`
	Action   Action `json:"action"`
	Reason   Reason `json:"reason,omitempty"`
	Source   string `json:"source"`
	Provider string `json:"provider"`
	Site     string `json:"site"`
	// Sequence grows with each event let through. It has gaps.
	Sequence   int64     `json:"sequence"`
	Origin     Origin    `json:"origin"`
	OccurredAt time.Time `json:"occurred_at"`
	ReceivedAt time.Time `json:"received_at"`
	// FirstPublish is true when nothing shows that the item was ever live before.
	FirstPublish bool `json:"first_publish"`
	// Item is nil on events that concern a whole site.
	Item  *Item  `json:"item,omitempty"`
	Actor *Actor `json:"actor,omitempty"`
	// Message is a sentence for people, on the gateway's own alerts.
	Message string `json:"message,omitempty"`
	// Raw is the body that the CMS sent.
	Raw json.RawMessage `json:"raw,omitempty"`
	// PreviousURL is where the item was live, if the event names another URL or none. Only a trigger's summary shows it.
	PreviousURL string `json:"-"`
}

// Actor is who caused an event.
type Actor struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

// Moves reports whether the event changes its item's state.
func (e *Event) Moves() bool {
	return e.Item != nil && e.Action != None
}

// Complete fills in what follows from the other fields: the action and the item's key.
func (e *Event) Complete() {
	e.Action = e.Type.Action()
	if e.Item != nil {
		e.Item.Key = e.Item.KeyIn(e.Source, e.Site)
	}
}
