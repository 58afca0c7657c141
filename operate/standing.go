package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/reconcile"
	"github.com/cmsgate/cmsgate/store"
)

// lookupTimeout is how long a story waits for an index.
const lookupTimeout = 2 * time.Second

// Standing is where one destination is with an item.
type Standing struct {
	Destination string      `json:"destination"`
	Kind        config.Kind `json:"kind"  enum:"stream,index,trigger"`
	State       string      `json:"state" enum:"done,waiting,held,filtered,refused,superseded,discarded,not_sent"`
	Detail      string      `json:"detail"`
	Sequence    int64       `json:"sequence,omitempty" doc:"The event that the state is about."`
	At          time.Time   `json:"at,omitzero"        doc:"When its job ended."`
	Until       time.Time   `json:"until,omitzero"     doc:"When its next attempt is due."`
	Attempts    int64       `json:"attempts,omitempty"`
	Error       string      `json:"error,omitempty"    doc:"What the latest attempt was told."`
	Index       *IndexView  `json:"index,omitempty"`
}

// The states of a Standing that are no queue.Ending.
const (
	Waiting = "waiting"
	Refused = "refused"
	held    = "held"
	notSent = "not_sent"
)

// IndexView sets what an index should hold beside what it holds.
type IndexView struct {
	Wanted  json.RawMessage `json:"wanted,omitempty" doc:"The document that the gateway would write now."`
	Found   json.RawMessage `json:"found,omitempty"  doc:"The document that the index returned just now."`
	Agrees  bool            `json:"agrees"           doc:"The index has a document if, and only if, it should."`
	Summary string          `json:"summary"`
}

func (s *Service) standings(ctx context.Context, f facts) ([]Standing, error) {
	var routes []ingest.Route
	for _, name := range s.destinationNames() {
		if route, err := s.route(name); err == nil {
			routes = append(routes, route)
		}
	}
	standings := make([]Standing, len(routes))
	var judging errgroup.Group
	for n, route := range routes {
		judging.Go(func() (err error) {
			standing := &standings[n]
			*standing, err = s.standing(s.parts.DB.Reader(ctx), route, f)
			standing.Destination, standing.Kind = route.Line.Name, route.Line.Policy().Kind
			if err == nil && standing.Kind == config.Index && f.state.ID != 0 && route.Filter.HasSource(f.main.Source) {
				err = s.viewIndex(ctx, route, f, standing)
			}
			return err
		})
	}
	return standings, judging.Wait()
}

func (s *Service) standing(q store.Querier, route ingest.Route, f facts) (Standing, error) {
	objection := route.Filter.Objection(&f.main.Event, nil)
	if route.Filter.HasSource(f.main.Source) {
		lane, waiting, err := queue.WaitingFor(q, route.Line.ID, queue.Job{Item: f.state.ID, Sequence: f.main.Sequence})
		if waiting || err != nil {
			return s.waiting(route.Line, lane), err
		}
		if f.held {
			return Standing{State: held, Detail: "the newest change waits for the site's next deploy"}, nil
		}
	}
	// What came before the newest publish or removal says nothing of the present.
	for _, entry := range append(slices.Clone(f.recent), f.main) {
		n := slices.IndexFunc(entry.Outcomes, func(o Outcome) bool { return o.Destination == route.Line.Name })
		if n >= 0 && entry.Sequence >= f.state.Sequence {
			return ended(entry, entry.Outcomes[n], route.Line.Policy().Kind), nil
		}
	}
	switch {
	case objection != "":
		return Standing{State: string(queue.Filtered), Detail: objection}, nil
	case f.main.Verdict != dedupe.Accepted:
		return Standing{State: notSent, Detail: fmt.Sprintf("a delivery that is %s goes nowhere", f.main.Verdict)}, nil
	case f.main.Origin == event.FromBackfill && route.Line.Policy().Kind != config.Index:
		return Standing{State: notSent, Detail: "a backfill reaches only indexes"}, nil
	default:
		return Standing{State: notSent, Detail: "no job is on record: the destination or its match is newer than the event, or the record was pruned"}, nil
	}
}

func (s *Service) waiting(line *queue.Line, lane queue.Waiting) Standing {
	seen := s.parts.Queue.Status(line)
	standing := Standing{State: Waiting, Sequence: lane.Sequence, Attempts: lane.Attempts, Error: cmp.Or(lane.LastError, seen.Stalled, seen.LastError)}
	switch {
	case seen.State != queue.Active:
		standing.Detail = fmt.Sprintf("the destination is %s, until `cmsgate resume %s`", seen.State, line.Name)
	case s.started.Load() == 0:
		standing.Detail = "the gateway is not running"
	case lane.Orphaned():
		standing.Detail = "its source is not in the config"
	case lane.Running:
		standing.Detail = fmt.Sprintf("attempt %d is under way", lane.Attempts)
	default:
		standing.Until = store.TimeFrom(max(lane.Due, store.TimeOf(seen.NotBefore), store.TimeOf(time.Now())))
		standing.Detail = "queued"
		if lane.Recheck {
			standing.Detail = "written, and to be written again because an earlier write may land late"
		} else if lane.Attempts > 0 {
			standing.Detail = english.Plural(int(lane.Attempts), "attempt has", "attempts have") + " failed"
		}
	}
	return standing
}

func ended(entry Entry, outcome Outcome, kind config.Kind) Standing {
	standing := Standing{State: string(outcome.Ending), Sequence: entry.Sequence, At: outcome.At, Attempts: outcome.Attempts}
	switch outcome.Ending {
	case queue.Delivered:
		standing.Detail = map[config.Kind]string{
			config.Stream: "was sent " + string(entry.Type), config.Index: "applied " + string(entry.Type), config.Trigger: "a build was requested",
		}[kind]
	case queue.Dead:
		standing.State, standing.Error = Refused, outcome.Detail
		standing.Detail = fmt.Sprintf("a dead letter after %s; `cmsgate retry %s` sends it again", english.Plural(int(outcome.Attempts), "attempt", ""), outcome.Destination)
	case queue.Discarded:
		standing.Detail, standing.Error = "its dead letter was discarded", outcome.Detail
	case queue.Filtered:
		standing.Detail = "match.when is false"
	default:
		standing.Detail = "a later event's job stands for it"
	}
	return standing
}

// viewIndex adds the documents, and corrects a standing by what only the item's content shows.
func (s *Service) viewIndex(ctx context.Context, route ingest.Route, f facts, standing *Standing) error {
	change, readiness, err := s.parts.Ingest.WantedState(s.parts.DB.Reader(ctx), route, f.state)
	target, configured := s.parts.Target(route.Line.Name)
	if err != nil || !configured {
		return err
	}
	unread := f.state.Live && readiness != queue.Ready && f.reading != nil
	switch {
	case !f.state.Live || slices.Contains([]string{Waiting, Refused, held}, standing.State):
	case unread:
		standing.State, standing.Detail = Waiting, "its content is not read yet: "+f.reading.Detail
	case change.Content == nil:
		standing.State = string(queue.Filtered)
		standing.Detail = cmp.Or(route.Filter.Objection(change.Event, nil), "match.when is false")
		if f.reading != nil && f.reading.Condition != reconcile.Read && route.Filter.Selects(change.Event) {
			standing.Detail = f.reading.Detail
		}
	}
	view := &IndexView{}
	standing.Index = view
	if change.Content != nil {
		if view.Wanted, err = target.Index.Document(change); err != nil {
			standing.Error = "its document cannot be built: " + err.Error()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	view.Found, err = target.Index.Lookup(ctx, f.state.Known.Key)
	view.judge(change.Content != nil || unread, err)
	view.Summary = target.Redactor.Redact(view.Summary)
	return nil
}

func (v *IndexView) judge(wanted bool, lookup error) {
	found := v.Found != nil
	v.Agrees = lookup == nil && wanted == found
	switch {
	case lookup != nil:
		v.Summary = "the index cannot be asked: " + lookup.Error()
	case found && wanted:
		v.Summary = "the index has it"
	case found:
		v.Summary = "the index has it, and should not"
	case wanted:
		v.Summary = "the index does not have it"
	default:
		v.Summary = "the index does not have it, and should not"
	}
}

// Settled reports whether nothing about the item is waiting, refused, or at odds with an index.
func (s Story) Settled() bool {
	return !slices.ContainsFunc(s.Destinations, func(d Standing) bool {
		return slices.Contains([]string{Waiting, Refused, held}, d.State) || (d.Index != nil && !d.Index.Agrees)
	})
}
