package operate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/worker"
)

// TrialRequest is a webhook to try on one destination.
type TrialRequest struct {
	To      string `json:"to"      doc:"A destination of the config."`
	Source  string `json:"source"`
	Payload string `json:"payload" doc:"A body as the source's CMS sends them."`
}

// Trial is how a test call went.
type Trial struct {
	Destination string              `json:"destination"`
	Status      destinations.Status `json:"status" enum:"done,refused,failed,doubtful,gone,not_started"`
	Detail      string              `json:"detail,omitempty"`
	Seconds     float64             `json:"seconds"`
	Filtered    string              `json:"filtered,omitempty" doc:"Why such an event would not be sent there for real."`
	Document    json.RawMessage     `json:"document,omitempty" doc:"What an index would be written."`
}

// Try makes one call to a destination from this process, and records nothing.
// The event has an id of its own and sequence 0, so that a receiver can mistake
// it for no real one. An index is only asked to remove a document that it cannot
// have: that proves its address and its key, and can leave nothing behind.
func (s *Service) Try(ctx context.Context, request TrialRequest) (trial Trial, err error) {
	source, err := s.source(request.Source)
	if err != nil {
		return trial, err
	}
	route, err := s.route(request.To)
	target, configured := worker.Target{}, false
	if err == nil {
		target, configured = s.parts.Target(route.Line.Name)
	}
	if !configured {
		return trial, s.unknownDestination(request.To)
	}
	arrival := ingest.ArrivalOf(source, adapters.Request{Body: []byte(request.Payload), Time: time.Now()})
	if arrival.ParseError != "" {
		return trial, invalid("the payload cannot be read: %s", arrival.ParseError)
	}
	e, policy := &arrival.Event, route.Line.Policy()
	e.ID = event.DigestOf(rand.Text()).ID()
	trial = Trial{Destination: route.Line.Name, Filtered: route.Filter.Objection(e, nil)}
	if policy.Kind == config.Index && e.Moves() && e.Action == event.Upsert {
		content := &event.Content{Title: e.Item.Title, URL: e.Item.URL}
		if trial.Document, err = target.Index.Document(destinations.Change{Event: e, Content: content}); err != nil {
			return trial, invalid("the document cannot be built: %v", err)
		}
	}
	batch := trialBatch(route.Line.Name, policy, e)
	call := func() {
		worker.New(worker.Targets{ByName: map[string]worker.Target{batch.Destination: target}}).Run(ctx, batch, func(results ...worker.Result) {
			trial.Status, trial.Detail, trial.Seconds = results[0].Status, results[0].Detail, results[0].Took.Seconds()
		})
	}
	if policy.Kind != config.Trigger {
		call()
	} else if err = s.parts.Queue.Alone(ctx, route.Line, call); errors.Is(err, queue.ErrCalling) {
		trial.Status, trial.Detail, err = destinations.NotStarted, err.Error(), nil
	}
	return trial, err
}

func trialBatch(destination string, policy *config.Policy, e *event.Event) *worker.Batch {
	batch := &worker.Batch{Destination: destination, Kind: policy.Kind, StartBy: time.Now().Add(time.Minute), Timeout: policy.Timeout, Parallel: 1}
	switch policy.Kind {
	case config.Index:
		absent := *e
		absent.Type, absent.Item = event.Removed, &event.Item{Kind: event.KindContent, ID: e.ID}
		absent.Complete()
		batch.Changes = []destinations.Change{{Event: &absent}}
	case config.Trigger:
		change, _ := queue.Summarise(e)
		batch.Summary = &destinations.Summary{ID: e.ID, Destination: destination, Events: 1, Changes: []destinations.SummaryChange{change}}
	default:
		batch.Events = []*event.Event{e}
	}
	return batch
}
