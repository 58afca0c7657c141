package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	random "math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/operate"
)

// A gateway that stays has two more sites, with a made-up day behind them, so
// that its dashboard has something to show.
const (
	showcaseSources = `  magazine: {type: willo, secrets: [%q]}
  docs: {type: agility, secrets: [%q]}
`
	showcaseDestinations = `  automations: {type: webhook, url: "%[1]s/picky", match: {sources: [magazine, docs]}, retry: {first: 50ms}}
  rebuild: {type: build_hook, url: "%[1]s/willing", match: {sources: [docs]}, quiet: 1s}
  newsletter: {type: webhook, url: "%[1]s/down", match: {sources: [magazine], collections: [news]}}
  editors: {type: slack, url: "%[1]s/willing", match: {sources: [magazine], collections: [news]}}
`
)

var headlines = []string{
	"Ten walks for a rainy Sunday", "The harbour market returns", "How we bake our rye bread", "A guide to the night trains",
	"Five questions for a beekeeper", "New opening hours from March", "What to plant in a shady yard", "The winter issue is out",
	"Cycling the old canal path", "Readers' photos of the month", "Soup for a crowd", "Inside the print workshop",
	"Fish & chips: <b>the</b> verdict", "Tickets for the spring fair", "Repairing a wool sweater", "The best desks for small rooms",
}

// serveShowcase plays the showcase's destinations.
func serveShowcase(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A cut body is as good as any here.
	switch {
	case r.URL.Path == "/down":
		http.Error(w, "upgrading, back soon", http.StatusServiceUnavailable)
	case r.URL.Path == "/picky" && strings.Contains(string(body), "verdict"):
		http.Error(w, "a title may not contain markup", http.StatusUnprocessableEntity)
	}
}

// showcase takes signed samples in behind the listener, which is how they can be from the past.
type showcase struct {
	ctx     context.Context
	gateway *app.App
	dice    *random.Rand
	err     error
}

func playShowcase(ctx context.Context, gateway *app.App) error {
	s := &showcase{ctx: ctx, gateway: gateway, dice: random.New(random.NewPCG(1, 2))}
	_, s.err = gateway.Operate.Pause(ctx, operate.Selection{Destinations: []string{"editors"}})
	now := time.Now()
	for ago := 24 * time.Hour; ago > time.Minute; ago -= 2 * time.Minute {
		// Editors work in two waves, and little in between.
		wave := min((ago - 4*time.Hour).Abs(), (ago-19*time.Hour).Abs()+time.Hour)
		if s.dice.Float64() < max(0.12, 1-wave.Hours()/5) {
			s.edit(now.Add(-ago + time.Duration(s.dice.IntN(50))*time.Second))
		}
	}
	at := now.Add(-time.Minute)
	s.deliver("magazine", adapters.Sample{Type: event.Published, Item: article(12), Time: at}, at)
	s.deliver("magazine", adapters.Sample{Type: event.Published, Item: article(7), Time: at, AwaitsDeploy: true}, at)
	s.deliver("magazine", adapters.Sample{Type: event.Ping}, at)
	return s.err
}

func article(n int) event.Item {
	item := event.Item{ID: fmt.Sprint(500 + n), Title: headlines[n], Collection: "features"}
	if n%4 == 1 {
		item.Collection = "news"
	}
	return item
}

func (s *showcase) edit(at time.Time) {
	page := event.Item{ID: fmt.Sprint(100 + s.dice.IntN(40)), Collection: "guides", Version: at.Unix() / 60 % 100_000}
	post := article(s.dice.IntN(12))
	switch roll := s.dice.IntN(20); {
	case roll < 6:
		s.deliver("docs", adapters.Sample{Type: event.Saved, Item: page, Time: at}, at)
		s.deliver("docs", adapters.Sample{Type: event.Published, Item: page, Time: at.Add(time.Second)}, at.Add(time.Second))
	case roll < 9:
		s.deliver("docs", adapters.Sample{Type: event.Published, Item: page, Time: at}, at, at.Add(5*time.Second))
	case roll < 11:
		s.deliver("magazine", adapters.Sample{Type: event.Removed, Item: post, Time: at}, at)
		s.deliver("magazine", adapters.Sample{Type: event.Published, Item: post, Time: at.Add(-time.Minute)}, at.Add(time.Second))
	case roll < 13:
		s.deliver("magazine", adapters.Sample{Type: event.Published, Item: post, Time: at, AwaitsDeploy: true}, at)
		s.deliver("magazine", adapters.Sample{Type: event.SiteDeployed, Time: at.Add(time.Second)}, at.Add(time.Second))
	default:
		s.deliver("magazine", adapters.Sample{Type: event.Published, Item: post, Time: at}, at)
	}
}

// deliver has one webhook arrive at some times.
func (s *showcase) deliver(name string, sample adapters.Sample, times ...time.Time) {
	source, _ := s.gateway.Ingest.Source(name)
	body, err := source.Adapter.Sample(sample)
	for _, at := range times {
		var request adapters.Request
		if err == nil {
			request, err = source.Adapter.Sign(body, rand.Text(), at)
		}
		if request.Time = at; err == nil {
			_, err = s.gateway.Ingest.Receive(s.ctx, source, request)
		}
	}
	if s.err == nil {
		s.err = err
	}
}
