package operate

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/reconcile"
	"github.com/cmsgate/cmsgate/store"
)

const (
	// maxStories bounds the items that one id or URL is answered with.
	maxStories = 8
	// timelineLength is how many entries an answer has, over all its stories.
	timelineLength = 40
)

// Question names an item or an event.
type Question struct {
	About  string `query:"about" required:"true" doc:"A URL or its path, an item's id or key, an event id or a delivery id."`
	Before int64  `query:"before" minimum:"0" doc:"A story's \"older\", to go on with its timeline."`
}

// Answer tells what is known. With no stories, it is "never received".
type Answer struct {
	About   string   `json:"about"`
	Stories []Story  `json:"stories"`
	Hints   []string `json:"hints,omitempty" doc:"Where to look, when there are no stories."`
}

// Story is what happened to one item, or to one event that has no item.
type Story struct {
	Source       string               `json:"source"`
	Item         *event.Item          `json:"item,omitempty"`
	State        string               `json:"state" enum:"live,removed,held,draft,no_item"`
	Reading      *reconcile.ReadState `json:"reading,omitempty" doc:"How reading the item's content went."`
	Destinations []Standing           `json:"destinations"`
	Timeline     []Entry              `json:"timeline" doc:"Newest first."`
	Older        int64                `json:"older,omitempty" doc:"Set if the timeline goes on."`
}

// subject is what a story is about: an item, or else an entry.
type subject struct {
	state    dedupe.State
	sequence int64
}

// Why tells the stories of all that a question can mean.
func (s *Service) Why(ctx context.Context, question Question) (Answer, error) {
	answer := Answer{About: strings.TrimSpace(question.About)}
	if answer.About == "" || len(answer.About) > maxQuery {
		return answer, invalid("give a URL, an item's id or key, or an event id, of at most %d bytes", maxQuery)
	}
	subjects, err := s.resolve(ctx, answer.About)
	if err != nil {
		return answer, err
	}
	answer.Stories = make([]Story, len(subjects))
	if len(subjects) == 0 {
		answer.Hints, err = s.hints(ctx)
		return answer, err
	}
	// Side by side, since each may wait for an index that is down.
	var telling errgroup.Group
	for n, about := range subjects {
		telling.Go(func() (err error) {
			answer.Stories[n], err = s.tell(ctx, about, question.Before, timelineLength/len(subjects))
			return err
		})
	}
	return answer, telling.Wait()
}

func (s *Service) resolve(ctx context.Context, about string) ([]subject, error) {
	q := s.parts.DB.Reader(ctx)
	entry, err := s.entryNamed(ctx, about)
	if err != nil {
		return nil, err
	}
	if entry != nil && entry.Item == 0 {
		return []subject{{sequence: entry.Event.Sequence}}, nil
	}
	if entry != nil {
		about = entry.Event.Item.Key
	}
	states, err := s.statesNamed(q, about)
	subjects := make([]subject, min(len(states), maxStories))
	for n := range subjects {
		subjects[n] = subject{state: states[n], sequence: states[n].LastEntry}
	}
	return subjects, err
}

// entryNamed finds an event id or a delivery id.
func (s *Service) entryNamed(ctx context.Context, id string) (*dedupe.Entry, error) {
	// An event id is found even when no source is configured.
	for _, source := range append(s.SourceNames(), "") {
		if sequence, err := dedupe.FirstSeen(ctx, s.parts.DB, dedupe.IDs{Source: source, EventID: strings.ToLower(id), DeliveryID: id}); err != nil {
			return nil, err
		} else if sequence != 0 {
			return entryAt(s.parts.DB.Reader(ctx), sequence)
		}
	}
	return nil, nil
}

func (s *Service) statesNamed(q store.Querier, name string) (states []dedupe.State, err error) {
	if state, err := dedupe.StateOf(q, name); state.ID != 0 || err != nil {
		return []dedupe.State{*state}, err
	}
	for _, address := range s.spellings(name) {
		found, err := dedupe.StatesAt(q, address, maxStories)
		if err != nil {
			return nil, err
		}
		states = append(states, found...)
	}
	if len(states) > 0 {
		return states, nil
	}
	return dedupe.StatesWithID(q, name, maxStories)
}

// spellings returns the ways in which a CMS may have written an address that someone pasted or typed.
func (s *Service) spellings(typed string) []string {
	written := typed
	if !strings.HasPrefix(typed, "/") && !strings.Contains(typed, "://") {
		written = "//" + typed
	}
	address, err := url.Parse(written)
	if err != nil {
		return []string{typed}
	}
	hosts := []string{strings.ToLower(address.Host)}
	for _, source := range s.parts.Config().Sources {
		if source.SiteURL != nil && address.Host == "" {
			hosts = append(hosts, source.SiteURL.Reveal().Host)
		}
	}
	origins := []string{""}
	for _, host := range hosts {
		host = strings.TrimPrefix(host, "www.")
		origins = append(origins, "https://"+host, "https://www."+host, "http://"+host, "http://www."+host)
	}
	all := []string{typed}
	for _, origin := range origins {
		for _, path := range []string{address.Path, address.EscapedPath(), strings.ToLower(address.Path)} {
			path = strings.TrimRight(path, "/")
			if origin != "" || path != "" {
				all = append(all, origin+path, origin+path+"/")
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// hints lists the usual reasons for which something never arrived.
func (s *Service) hints(ctx context.Context) ([]string, error) {
	status := Status{Refusals: s.parts.Refusals.List()}
	err := s.describeSources(ctx, &status)
	var hints []string
	for _, source := range status.Sources {
		if refusal, refusing := source.refusal(status.Refusals); refusing {
			hints = append(hints, fmt.Sprintf("%s refused its latest request, %s: %s.", source.Name, Ago(refusal.Last), refusal.Message))
		} else if source.Health == Silent {
			hints = append(hints, source.Name+" has never sent anything; check the webhook's URL in the CMS.")
		}
		if source.Unreadable > 0 {
			hints = append(hints, source.Name+" sent deliveries that could not be read; see `cmsgate events --verdict unreadable`.")
		}
	}
	return append(hints,
		"An item is found by its latest URL, and only if its CMS or its site has told that; try its id.",
		"The CMS's own delivery history shows whether a webhook was sent. `cmsgate recover` and `cmsgate sync` fetch what was missed."), err
}

func (s *Service) tell(ctx context.Context, about subject, before int64, length int) (Story, error) {
	q := s.parts.DB.Reader(ctx)
	logged, err := dedupe.Timeline(q, about.sequence, length)
	if err != nil {
		return Story{}, err
	}
	facts, err := gather(q, &about.state, logged)
	if err != nil {
		return Story{}, err
	}
	story := Story{Source: facts.main.Source, Item: facts.item(), State: facts.stateName(), Timeline: facts.recent}
	if before != 0 {
		if logged, err = dedupe.Timeline(q, before, length); err != nil {
			return story, err
		}
		logged = slices.DeleteFunc(logged, func(entry *dedupe.Entry) bool { return entry.Item != about.state.ID })
		if story.Timeline, err = describe(q, logged...); err != nil {
			return story, err
		}
	}
	if len(logged) == length {
		story.Older = logged[length-1].Previous
	}
	if story.Item != nil {
		if story.Reading, err = s.parts.Reconciler.ReadState(ctx, story.Source, story.Item.Key); err != nil {
			return story, err
		}
	}
	facts.reading = story.Reading
	story.Destinations, err = s.standings(ctx, facts)
	return story, err
}

// facts are what every destination's standing is judged from.
type facts struct {
	state  *dedupe.State
	recent []Entry
	// main is the newest publish or removal or, if there was none, the newest entry.
	main Entry
	held bool
	// reading is nil if the source's content is not read.
	reading *reconcile.ReadState
}

func gather(q store.Querier, state *dedupe.State, logged []*dedupe.Entry) (f facts, err error) {
	f.state = state
	for _, entry := range logged {
		held, err := dedupe.StillHeld(q, entry)
		if err != nil {
			return f, err
		}
		f.held = f.held || (held && store.TimeOf(entry.Event.OccurredAt) > state.Time)
	}
	if f.recent, err = describe(q, logged...); err != nil {
		return f, err
	}
	f.main.Item = &state.Known
	if len(f.recent) > 0 {
		f.main = f.recent[0]
	}
	newest, err := dedupe.Timeline(q, state.Sequence, 1)
	described, describing := describe(q, newest...)
	if len(described) > 0 {
		f.main = described[0]
	}
	return f, cmp.Or(err, describing)
}

func (f facts) item() *event.Item {
	if f.main.Item == nil {
		return nil
	}
	item := *f.main.Item
	item.URL, item.Title = cmp.Or(f.state.Known.URL, item.URL), cmp.Or(f.state.Known.Title, item.Title)
	return &item
}

func (f facts) stateName() string {
	switch {
	case f.state.ID == 0:
		return "no_item"
	case f.state.Live:
		return "live"
	case f.held:
		return "held"
	case f.state.Removed():
		return "removed"
	default:
		return "draft"
	}
}
