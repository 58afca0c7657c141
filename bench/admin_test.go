package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

// tries is how often a page, call or command is timed; the median counts.
const tries = 5

func timed(do func()) float64 {
	times := make([]float64, tries)
	for n := range times {
		started := time.Now()
		do()
		times[n] = milliseconds(time.Since(started))
	}
	return median(times)
}

// runVerb runs a command that must do its work; `status` and `why` also report trouble by their exit code.
func runVerb(tb testing.TB, g *harness.Gateway, args ...string) {
	tb.Helper()
	result := g.Run(args...)
	require.NotEqual(tb, 1, result.Code, "%s: %s", args, result.Stderr)
}

// seconds runs a command once.
func seconds(tb testing.TB, g *harness.Gateway, args ...string) float64 {
	tb.Helper()
	started := time.Now()
	runVerb(tb, g, args...)
	return time.Since(started).Seconds()
}

const knownURL = "https://www.example.com/blog/post-1/"

var (
	readingVerbs = []string{
		"version", "check", "health", "status", "keys list", "events", "events --verdict stale", "events --source site --since 2h",
		"events nothing-has-this", "why 1", "why " + knownURL, "why https://www.example.com/never",
	}
	apiCalls = []string{
		"/metrics", "/api/v1/status", "/api/v1/traffic", "/api/v1/events", "/api/v1/events?verdict=stale", "/api/v1/events?search=nothing-has-this",
		"/api/v1/events/500000", "/api/v1/why?about=1", "/api/v1/why?about=" + knownURL, "/api/v1/dead-letters",
	}
	pages = []string{"/", "/events", "/events?search=nothing-has-this", "/why?about=1", "/dead-letters"}
)

// slowest times each of some things, and shows the worst.
func slowest(what string, all []string, do func(string)) {
	worst, name := 0.0, ""
	for _, one := range all {
		if took := timed(func() { do(one) }); took > worst {
			worst, name = took, one
		}
	}
	atMost(fmt.Sprintf("  slowest of %d %s: %.35s", len(all), what, name), worst, "ms", 100)
}

func timeReading(tb testing.TB, g *harness.Gateway) {
	tb.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(tb, err)
	client := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	signedIn, err := client.PostForm("http://"+g.AdminAddress+"/sign-in", url.Values{"token": {harness.AdminToken}})
	require.NoError(tb, err)
	require.NoError(tb, signedIn.Body.Close())
	get := func(path string) {
		request, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, "http://"+g.AdminAddress+path, nil)
		require.NoError(tb, err)
		request.Header.Set("Authorization", "Bearer "+harness.AdminToken)
		response, err := client.Do(request)
		require.NoError(tb, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(tb, err)
		require.Equal(tb, http.StatusOK, response.StatusCode, "%s: %s", path, body)
	}
	slowest("pages", pages, get)
	slowest("API calls", apiCalls, get)
	slowest("commands", readingVerbs, func(verb string) { runVerb(tb, g, strings.Fields(verb)...) })
}

func BenchmarkAdmin(b *testing.B) {
	for _, c := range []struct {
		name  string
		stock stock
	}{
		{"on 200,000 items", stock{1_000_000, bothCMSs, among(100_000), time.Hour}},
		{"on one item", stock{1_000_000, []string{"blog"}, among(1), time.Hour}},
	} {
		scoped(b, func(tb testing.TB) {
			fmt.Println("1,000,000 events stored and waiting,", c.name)
			g := harness.New(tb, harness.InProcess, downConfig(tb)+subscriptionsConfig)
			fill(tb, g, c.stock)
			g.Serve()
			g.Willo("blog").Deliver(adapters.Sample{Item: event.Item{ID: "1"}})
			timeReading(tb, g)
		})
	}
}

// BenchmarkUpkeep stores events that are 40 days old, so `retention` switches pruning on and off.
func BenchmarkUpkeep(b *testing.B) {
	fmt.Println("Upkeep of 1,000,000 events")
	g := harness.New(b, harness.InProcess, harness.BothSources)
	fill(b, g, stock{1_000_000, bothCMSs, among(100_000), 40 * 24 * time.Hour})
	serve := func(retention string) {
		g.Configure(harness.BothSources + "retention: " + retention)
		g.Serve()
	}
	serve("90d")
	show("cmsgate backup, while serving", seconds(b, g, "backup", "whole.db"), "s")

	f := figures{}
	measure := func(name string) { f.add(name, milliseconds(standardLoad(b, g.Address, 64, nextItem).percentile(99))) }
	for range rounds {
		serve("90d")
		measure("alone")
		all := requests(b, runRequests, bothCMSs, nextItem)
		backup := testserver.Start(b, harness.Command(b, g.Dir, "backup", "cut-short.db"))
		f.add("a backup", milliseconds(load(b, g.Address, 64, all).percentile(99)))
		backup.Signal(syscall.SIGTERM)
		require.NotZero(b, backup.ExitCode(), "the backup should have outlasted the load")
		serve("30d")
		measure("pruning")
	}
	show("p99 of acks at 64 connections", f.of("alone"), "ms")
	for _, name := range []string{"a backup", "pruning"} {
		atMost("  during "+name, f.of(name)/f.of("alone"), "x", 2)
	}
	g.Kill()
	show("cmsgate restore", seconds(b, g, "restore", "whole.db"), "s")
}

// BenchmarkVerbs times the commands that change things.
func BenchmarkVerbs(b *testing.B) {
	for _, events := range []int{100, 100_000} {
		scoped(b, func(tb testing.TB) {
			fmt.Println("Commands, with", events, "events stored")
			g := harness.New(tb, harness.InProcess, harness.BothSources)
			fill(tb, g, stock{events, bothCMSs, randomItem, time.Hour})
			g.Configure(hookConfig(newCounter(tb, 0).url, 16))
			g.Serve()
			for _, verb := range []string{"send blog", "send --to hook", "pause hook", "replay --to hook --since 2h", "retry hook", "reparse", "resume hook"} {
				show(verb, 1000*seconds(tb, g, strings.Fields(verb)...), "ms")
			}
			g.Configure("")
			g.Serve()
			for _, verb := range []string{"forget hook", "forget blog", "init --config new/cmsgate.yaml", "demo"} {
				show(verb, 1000*seconds(tb, g, strings.Fields(verb)...), "ms")
			}
		})
	}
}
