package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/algolia"
	"github.com/cmsgate/cmsgate/destinations/buildhook"
	"github.com/cmsgate/cmsgate/destinations/command"
	"github.com/cmsgate/cmsgate/destinations/github"
	"github.com/cmsgate/cmsgate/destinations/meilisearch"
	"github.com/cmsgate/cmsgate/destinations/opensearch"
	"github.com/cmsgate/cmsgate/destinations/slack"
	"github.com/cmsgate/cmsgate/destinations/typesense"
	"github.com/cmsgate/cmsgate/destinations/webhook"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/ingest"
	"github.com/cmsgate/cmsgate/internal/harness"
)

const targetsConfig = `destinations:
  webhook: {type: webhook, url: "%[1]s"}
  webhook-signed: {type: webhook, url: "%[1]s", secret: "%[2]s"}
  webhook-willo-signed: {type: webhook, url: "%[1]s", secret: "%[2]s", signing: willo}
  webhook-cloudevents: {type: webhook, url: "%[1]s", format: cloudevents}
  webhook-body: {type: webhook, url: "%[1]s", body: {title: "truncate(item.title, 80)", status: raw.data.status}}
  webhook-when: {type: webhook, url: "%[1]s", match: {when: 'raw.data.status == "published" && item.title != ""'}}
  slack: {type: slack, url: "%[1]s"}
  build-hook: {type: build_hook, url: "%[1]s"}
  github: {type: github, api_url: "%[1]s", repository: example/site, token: an-invented-token}
  command: {type: command, command: [cat]}
  meilisearch-document: {type: meilisearch, url: "%[1]s"}
  meilisearch-mapped-document: {type: meilisearch, url: "%[1]s", document: {body: "plain(fields.body)", title: 'fields.absent ?? title'}}
  opensearch-document: {type: opensearch, url: "%[1]s"}
  algolia-document: {type: algolia, app_id: EXAMPLE, api_key: an-invented-key}
  typesense-document: {type: typesense, url: "%[1]s", api_key: an-invented-key}
`

// input is one event, with the content and summary of a matching size.
type input struct {
	request adapters.Request
	change  destinations.Change
	summary destinations.Summary
}

func newInput(tb testing.TB, words, changes int) input {
	tb.Helper()
	text := strings.Repeat("wörd ", words)
	source := ingest.Source{Name: "blog", Provider: "willo", Adapter: cmss["blog"]}
	body, err := source.Adapter.Sample(adapters.Sample{Item: event.Item{Title: text}})
	require.NoError(tb, err)
	request, err := source.Adapter.Sign(body, "delivery", time.Now())
	require.NoError(tb, err)
	request.Time = time.Now()
	e := &ingest.ArrivalOf(source, request).Event
	line := destinations.SummaryChange{Type: e.Type, Action: e.Action, Source: e.Source, Key: e.Item.Key, URL: e.Item.URL}
	return input{
		request: request,
		change:  destinations.Change{Event: e, Content: &event.Content{Title: "Title", Text: text, Fields: fmt.Appendf(nil, `{"body": "<p>%s</p>"}`, text)}},
		summary: destinations.Summary{ID: e.ID, Events: changes, Changes: slices.Repeat([]destinations.SummaryChange{line}, changes)},
	}
}

// attempt does what the gateway does for one event and one destination. For an
// index that is building the document; the rest is the engine's own time.
func attempt(tb testing.TB, d app.PlannedDestination, in input) {
	tb.Helper()
	matched, err := d.Filter.Matches(in.change.Event, nil)
	require.True(tb, matched, err)
	outcome := destinations.Outcome{Status: destinations.Done}
	switch target := d.Target; {
	case target.Stream != nil:
		outcome = target.Stream.Send(tb.Context(), in.change.Event)
	case target.Trigger != nil:
		outcome = target.Trigger.Fire(tb.Context(), in.summary)
	default:
		_, err = target.Index.Document(in.change)
	}
	require.NoError(tb, err)
	require.Equal(tb, destinations.Done, outcome.Status, outcome.Detail)
}

func BenchmarkTargets(b *testing.B) {
	path := filepath.Join(b.TempDir(), "cmsgate.yaml")
	require.NoError(b, os.WriteFile(path, fmt.Appendf(nil, targetsConfig, newCounter(b, 0).url, harness.AgilitySecret), 0o600))
	plan, err := app.Registry{Destinations: []destinations.Type{
		webhook.Type, slack.Type, buildhook.Type, github.Type, command.Type, meilisearch.Type, opensearch.Type, algolia.Type, typesense.Type,
	}}.Load(path)
	require.NoError(b, err)

	fmt.Println("One attempt on loopback: a usual event, and one of 240 KB or a summary of 100 changes")
	small, large := newInput(b, 5, 1), newInput(b, 40_000, destinations.MaxSummaryChanges)
	both := func(name string, do func(input)) {
		each := func(in input) float64 {
			const calls = 20
			return 1000 / calls * timed(func() {
				for range calls {
					do(in)
				}
			})
		}
		show(name, each(small), fmt.Sprintf("µs; large: %s µs", round(each(large))))
	}
	both("verify and parse", func(in input) {
		require.NoError(b, cmss["blog"].Verify(in.request))
		_, err := cmss["blog"].Parse(in.request.Header, in.request.Body)
		require.NoError(b, err)
	})
	for _, d := range plan.Destinations {
		both(d.Name, func(in input) { attempt(b, d, in) })
	}
}
