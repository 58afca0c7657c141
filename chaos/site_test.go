package chaos

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
	"github.com/cmsgate/cmsgate/store"
)

const (
	callTimeout = 2 * time.Second
	// pastDeadline outlasts a batch: its wait for a worker, its call, and the grace after.
	pastDeadline = 2*time.Second + callTimeout + 1200*time.Millisecond
	lateness     = 2 * time.Second
	// settle covers a write that a frozen worker lets go, and that then lands late.
	settle = 5 * time.Second
)

// site is one gateway with its two CMSs and its three destinations.
type site struct {
	*harness.Gateway
	t    *testing.T
	name string
	load *load

	arrivals journal[arrival]
	builds   journal[build]
	search   *testserver.Meilisearch
	// The servers of the stream, the index and the trigger.
	stream, index, trigger *target

	// A fault holds the lock of what it breaks.
	gatewayLock, targetsLock sync.Mutex
}

// newSite starts no gateway. queue is the config's line of that name, if any.
func newSite(t *testing.T, name, queue string, search *testserver.Meilisearch) *site {
	t.Helper()
	s := &site{t: t, name: name, search: search, load: &load{t: t}}
	s.arrivals = journal[arrival]{t: t, stamp: func(a *arrival) { a.deployedAt = s.load.deployedAt.Load() }}
	s.builds = journal[build]{t: t, stamp: func(b *build) { b.at = time.Now() }}
	s.stream, s.index, s.trigger = startTarget(t, &s.arrivals), startTarget(t, proxyTo(t, search.URL())), startTarget(t, &s.builds)
	s.Gateway = harness.New(t, harness.InProcess, configOf(queue, s))
	s.load.cms = map[string]harness.CMS{willo: s.Willo(name + "-willo"), agility: s.Agility(name + "-agility")}
	return s
}

// configOf returns a gateway's config, or with several sites that of their workers.
func configOf(queue string, sites ...*site) string {
	var sources, destinations strings.Builder
	for _, s := range sites {
		fill := strings.NewReplacer("NAME", s.name, "STREAM", s.stream.url, "INDEX", s.index.url, "TRIGGER", s.trigger.url,
			"ENGINE_KEY", s.search.Key, "SETTLE", settle.String(),
			"PACE", fmt.Sprintf("timeout: %s, retry: {first: 50ms, max: 500ms}", callTimeout),
			"TYPES", "types: [content.published, content.removed, content.saved, site.deployed]")
		sources.WriteString(fill.Replace(`
  NAME-willo: {type: willo, secrets: ["${WILLO_SECRET}"], settle: 1s}
  NAME-agility: {type: agility, secrets: ["${AGILITY_SECRET}"]}`))
		destinations.WriteString(fill.Replace(`
  NAME-stream: {type: webhook, url: "STREAM", PACE, concurrency: 32, match: {TYPES}}
  NAME-index: {type: meilisearch, url: "INDEX", api_key: ENGINE_KEY, PACE, settle: SETTLE,
    match: {sources: [NAME-willo]}, document: {title: item.title, number: item.id}}
  NAME-trigger: {type: build_hook, url: "TRIGGER", PACE, quiet: 100ms, max_wait: 1s, min_interval: 100ms,
    match: {sources: [NAME-willo, NAME-agility], TYPES}}`))
	}
	return fmt.Sprintf("%s\nsources:%s\ndestinations:%s\n", queue, &sources, &destinations)
}

func databaseOf(g *harness.Gateway) string { return filepath.Join(g.Dir, "data", store.FileName) }

// withDatabase opens a SQLite file behind its gateway's back.
func withDatabase(t *testing.T, path string, use func(*sql.DB)) {
	t.Helper()
	db, err := sql.Open("sqlite3", "file:"+path+"?_busy_timeout=30000")
	require.NoError(t, err)
	defer db.Close()
	use(db)
}

func ask[T any](t *testing.T, path, query string) (answer T) {
	t.Helper()
	withDatabase(t, path, func(db *sql.DB) { require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&answer)) })
	return answer
}

// tamper changes the database while the gateway is down.
func (s *site) tamper(statements string) {
	kill(s.t, s.Process)
	withDatabase(s.t, databaseOf(s.Gateway), func(db *sql.DB) {
		_, err := db.ExecContext(s.t.Context(), statements)
		require.NoError(s.t, err)
	})
	s.Serve()
}

// kill is kill -9, and fails the test if the process had already ended by itself.
func kill(t *testing.T, process *testserver.Process) {
	t.Helper()
	process.Kill()
	require.Equal(t, -1, process.ExitCode(), "a process ended unasked:\n%s", process.Output())
}

// drain waits while the unfinished work shrinks, and returns how much is left.
func (s *site) drain(patience time.Duration) int {
	least, progressAt := -1, time.Now()
	for {
		left := ask[int](s.t, databaseOf(s.Gateway), `SELECT (SELECT count(*) FROM lanes) + (SELECT count(*) FROM jobs) + (SELECT count(*) FROM held)`)
		left += int(s.stream.open.Load() + s.index.open.Load() + s.trigger.open.Load())
		if least < 0 || left < least {
			least, progressAt = left, time.Now()
		}
		if left == 0 || time.Since(progressAt) > patience {
			return left
		}
		// Counting a large backlog takes the CPU from working it off.
		time.Sleep(100*time.Millisecond + time.Duration(left)*10*time.Microsecond)
	}
}

// documents returns the title of each Willo item that the engine holds, once it has applied every write.
func (s *site) documents() map[item]string {
	var tasks struct{ Total int }
	s.search.Await(s.t, "the engine's tasks", func() bool {
		s.askEngine("/tasks?statuses=enqueued,processing&limit=1", &tasks)
		return tasks.Total == 0
	})
	var page struct {
		Results []struct{ Number, Title string }
	}
	s.askEngine("/indexes/"+s.name+"-index/documents?limit=100000000", &page)
	titles := map[item]string{}
	for _, document := range page.Results {
		id, err := strconv.Atoi(document.Number)
		require.NoError(s.t, err)
		titles[item{willo, id}] = document.Title
	}
	return titles
}

func (s *site) askEngine(path string, answer any) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.search.URL()+path, nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.search.Key)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	require.NoError(s.t, json.NewDecoder(response.Body).Decode(answer))
}
