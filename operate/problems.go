package operate

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/store"
)

const (
	// LowDisk leaves room for the write-ahead log at its largest, twice.
	LowDisk = 256 << 20
	// refusalMatters is how long a refused signature counts against a source that sends nothing else.
	refusalMatters = 24 * time.Hour
)

// Problem is something that asks for the operator.
type Problem struct {
	Subject string `json:"subject" doc:"A source's or a destination's name, or \"gateway\"."`
	Message string `json:"message"`
}

const wholeGateway = "gateway"

type problems []Problem

func (p *problems) add(when bool, subject, format string, args ...any) {
	if when {
		*p = append(*p, Problem{subject, fmt.Sprintf(format, args...)})
	}
}

func problemsOf(status *Status, heldTooLong time.Duration) []Problem {
	found := problems{}
	found.add(!status.Serving, wholeGateway, "is not running, so nothing is received or delivered")
	found.addDisk(status.Storage)
	for _, source := range status.Sources {
		refusal, refusing := source.refusal(status.Refusals)
		found.add(refusing, source.Name, "refused its latest request: %s", refusal.Message)
		if reading := source.Reading; reading != nil {
			found.add(reading.Problem != "", source.Name, "cannot be read: %s", reading.Problem)
			found.add(reading.Failed > 0, source.Name, "has %s whose content cannot be read; see `cmsgate why %s`",
				english.Plural(reading.Failed, "item", ""), reading.FailedKey)
		}
		found.add(source.Held > 0 && time.Since(source.HeldSince) > heldTooLong, source.Name,
			"has held events since %s; publish the site, and subscribe the endpoint to site.deployed", humanize.Time(source.HeldSince))
	}
	for _, d := range status.Destinations {
		switch d.Health {
		case Failing, Down, Stalled:
			found.add(true, d.Name, "is %s: %s", d.Health, d.LastError)
		case Disabled:
			found.add(true, d.Name, "answered 410 Gone and keeps its backlog until it is resumed")
		}
		found.add(d.DeadLetters > 0, d.Name, "has %s", english.Plural(int(d.DeadLetters), "dead letter", ""))
	}
	// Their owners cannot resume them, and no row of its own shows each.
	found.add(status.Subscriptions.Paused > 0, wholeGateway, "has %s, until `cmsgate resume --all`",
		english.Plural(status.Subscriptions.Paused, "paused subscription", ""))
	return found
}

func (p *problems) addDisk(storage Storage) {
	p.add(storage.FreeBytes < LowDisk, wholeGateway, "has only %s of disk left", humanize.IBytes(storage.FreeBytes))
}

// refusal returns the 401 that the source gave last, if no delivery has come through since.
func (s *SourceStatus) refusal(latestFirst []gateway.Refusal) (gateway.Refusal, bool) {
	for _, r := range latestFirst {
		if r.Source == s.Name && r.Status == http.StatusUnauthorized {
			return r, r.Last.After(s.LastReceived) && time.Since(r.Last) < refusalMatters
		}
	}
	return gateway.Refusal{}, false
}

// Readiness says whether the gateway can store deliveries and keeps up with them.
type Readiness struct {
	Ready    bool      `json:"ready"`
	Problems []Problem `json:"problems"`
}

// Ready makes a real write, and holds each destination's lag against maxLag.
// Work that waits by choice does not count: a pause, or a trigger's pacing.
func (s *Service) Ready(ctx context.Context, maxLag time.Duration) (Readiness, error) {
	found := problems{}
	err := s.parts.DB.Write(ctx, func(tx *store.Tx) error {
		return tx.Exec(`UPDATE tally SET probed_at = ?`, store.TimeOf(time.Now()))
	})
	found.add(err != nil, wholeGateway, "cannot write to its database: %v", err)
	var status Status
	if err := s.measureStorage(s.parts.DB.Reader(ctx), &status.Storage); err != nil {
		return Readiness{}, err
	}
	found.addDisk(status.Storage)
	if err := s.describeDestinations(s.parts.DB.Reader(ctx), &status); err != nil {
		return Readiness{}, err
	}
	for _, d := range status.Destinations {
		byChoice := d.Health == Paused || (d.Kind == config.Trigger && d.Health == Healthy)
		found.add(!byChoice && d.Lag() > maxLag, d.Name, "has a job that has waited %s", d.Lag().Round(time.Second))
	}
	return Readiness{Ready: len(found) == 0, Problems: found}, nil
}
