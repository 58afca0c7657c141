package config

import "time"

// Kind is how a destination wants its events.
type Kind string

const (
	// Stream gets each event at least once.
	Stream Kind = "stream"
	// Index gets each item's newest state, in batches.
	Index Kind = "index"
	// Trigger gets one call per burst of events.
	Trigger Kind = "trigger"
)

// Destination holds the keys that every destination has.
type Destination struct {
	Type   string `yaml:"type"`
	Match  Match  `yaml:"match"`
	Policy `yaml:",inline"`

	Name    string
	Section *Section
}

// Match selects events. An empty list selects everything, except that empty
// Types leaves out drafts and pings.
type Match struct {
	Sources     []string `json:"sources,omitempty"     yaml:"sources"`
	Types       []string `json:"types,omitempty"       yaml:"types"`
	Collections []string `json:"collections,omitempty" yaml:"collections"`
	Locales     []string `json:"locales,omitempty"     yaml:"locales"`
	When        string   `json:"when,omitempty"        yaml:"when"`
}

// Policy tells the queue when to call a destination. A key with a kind tag is
// refused on the other kinds.
type Policy struct {
	Kind        Kind
	Timeout     time.Duration `min:"1ms" yaml:"timeout"`
	Concurrency int           `kind:"stream index" min:"1" yaml:"concurrency"`
	Retry       Retry         `yaml:"retry"`

	RateLimit Rate `kind:"stream" yaml:"rate_limit"`
	// Enrich makes events wait, for a bounded time, for their title and URL.
	Enrich bool `kind:"stream" yaml:"enrich"`

	// Settle is how late a write whose outcome is unknown may still land.
	Settle time.Duration `kind:"index" yaml:"settle"`

	Quiet       time.Duration `kind:"trigger" yaml:"quiet"`
	MaxWait     time.Duration `kind:"trigger" yaml:"max_wait"`
	MinInterval time.Duration `kind:"trigger" yaml:"min_interval"`
	// MaxPerDay bounds the calls in any 24 hours; 0 is no bound.
	MaxPerDay int `kind:"trigger" yaml:"max_per_day"`
}

// Retry shapes the backoff between failed attempts.
type Retry struct {
	First time.Duration `min:"1ms" yaml:"first"`
	Max   time.Duration `min:"1ms" yaml:"max"`
	// GiveUpAfter counts from an event's first failure. Indexes never give up.
	GiveUpAfter time.Duration `kind:"stream trigger" min:"1ms" yaml:"give_up_after"`
}

// DefaultPolicy returns the defaults of a kind.
func DefaultPolicy(kind Kind) Policy {
	policy := Policy{
		Kind:    kind,
		Timeout: 15 * time.Second,
		Retry:   Retry{First: time.Second, Max: 5 * time.Minute, GiveUpAfter: 72 * time.Hour},
	}
	switch kind {
	case Stream:
		policy.Concurrency = 16
	case Index:
		// An engine merges the batches that wait, which costs it far less than one after another.
		policy.Concurrency = 4
		policy.Timeout = time.Minute
		policy.Settle = time.Minute
	case Trigger:
		policy.Concurrency = 1
		policy.Quiet = 30 * time.Second
		policy.MaxWait = 5 * time.Minute
		// At most 40 calls an hour: Vercel allows a project 60, over all its hooks.
		policy.MinInterval = 90 * time.Second
	}
	return policy
}
