package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/cmsgate/cmsgate/operate"
)

// number reads a cursor or a sequence; anything else is none.
func number(text string) int64 {
	n, _ := strconv.ParseUint(text, 10, 63)
	return int64(n)
}

type overview struct {
	operate.Status
	Chart chart
	// The sums over all sources and destinations.
	Received, Held int64
	Work           operate.Work
}

func (d *dashboard) overview(r *http.Request) (view, error) {
	status, err := d.service.Status(r.Context())
	if err != nil {
		return view{}, err
	}
	traffic, err := d.service.Traffic(r.Context(), operate.TrafficQuery{Range: r.FormValue("range")})
	page := overview{Status: status, Chart: chartOf(traffic)}
	for _, source := range status.Sources {
		page.Received, page.Held = page.Received+source.Received, page.Held+source.Held
	}
	for _, destination := range status.Destinations {
		page.Work = operate.Work{
			Backlog: page.Work.Backlog + destination.Backlog, DeadLetters: page.Work.DeadLetters + destination.DeadLetters,
			LagSeconds: max(page.Work.LagSeconds, destination.LagSeconds), AtLeast: page.Work.AtLeast || destination.AtLeast,
		}
	}
	return view{Template: "overview", Title: "Overview", Data: page}, err
}

type eventList struct {
	operate.EventPage
	Query     operate.EventQuery
	Sources   []string
	Filtered  bool
	OlderLink string
}

func (d *dashboard) events(r *http.Request) (view, error) {
	query := operate.EventQuery{
		Source: r.FormValue("source"), Type: r.FormValue("type"), Verdict: r.FormValue("verdict"),
		Search: r.FormValue("search"), Before: number(r.FormValue("before")),
	}
	page, err := d.service.Events(r.Context(), query)
	older := query
	older.Before = page.Older
	return view{Template: "events", Title: "Events", Data: eventList{
		EventPage: page, Query: query, Sources: d.service.SourceNames(),
		Filtered: query != operate.EventQuery{}, OlderLink: "/events?" + older.Values().Encode(),
	}}, err
}

func (d *dashboard) event(r *http.Request) (view, error) {
	entry, err := d.service.Event(r.Context(), operate.EventRef{Sequence: number(r.PathValue("sequence"))})
	return view{Template: "event", Title: fmt.Sprint("Event ", entry.Sequence), Data: entry}, err
}

func (d *dashboard) why(r *http.Request) (v view, err error) {
	var answer operate.Answer
	if about := strings.TrimSpace(r.FormValue("about")); about != "" {
		answer, err = d.service.Why(r.Context(), operate.Question{About: about, Before: number(r.FormValue("before"))})
	}
	return view{Template: "why", Title: "Find an item", Data: answer}, err
}

type deadLetterList struct {
	operate.DeadLetterPage
	Destination string
}

func (d *dashboard) deadLetters(r *http.Request) (view, error) {
	query := operate.DeadLetterQuery{Destination: r.FormValue("destination"), Before: number(r.FormValue("before"))}
	page, err := d.service.DeadLetters(r.Context(), query)
	return view{Template: "dead-letters", Title: "Dead letters", Data: deadLetterList{page, query.Destination}}, err
}

func missing(*http.Request) (view, error) {
	return view{}, fmt.Errorf("this page was %w", operate.ErrNotFound)
}

func switching(set func(context.Context, operate.Selection) (operate.Switched, error)) func(*http.Request) (string, error) {
	return func(r *http.Request) (string, error) {
		name := r.PostFormValue("destination")
		switched, err := set(r.Context(), operate.Selection{Destinations: []string{name}})
		return fmt.Sprintf("%s is now %s.", name, switched.State), err
	}
}

func (d *dashboard) retry(r *http.Request) (string, error) {
	// A sequence that cannot be read must not come to mean all of them.
	sequence, err := strconv.ParseUint(cmp.Or(r.PostFormValue("sequence"), "0"), 10, 63)
	if err != nil {
		return "", fmt.Errorf("%w: the sequence is not a number", operate.ErrInvalid)
	}
	request := operate.RetryRequest{Destination: r.PostFormValue("destination"), Sequence: int64(sequence), Discard: r.PostFormValue("discard") != ""}
	resent, err := d.service.Retry(r.Context(), request, func(string) {})
	return resent.String() + ".", err
}
