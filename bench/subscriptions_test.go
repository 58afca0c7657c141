package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/internal/harness"
)

const subscriptionsConfig = "subscriptions: {secret: a-secret-for-sealing-0123456789, allow: 127.0.0.1, max_per_key: 1000}\n"

// subscribe makes a subscription to "blog" for each target.
func subscribe(tb testing.TB, g *harness.Gateway, targets []string) {
	tb.Helper()
	key := strings.TrimSpace(g.Run("keys", "create", "bench", "--source", "blog").Stdout)
	client, address := httpcall.New(1), g.URL()
	address.Path = "/subscriptions"
	for n, target := range targets {
		reply := client.Do(tb.Context(), httpcall.Request{
			Method: http.MethodPost, URL: address, Header: http.Header{"Authorization": {"Bearer " + key}},
			Body: fmt.Appendf(nil, `{"target_url": "%s/%d"}`, target, n),
		})
		require.Equal(tb, http.StatusCreated, reply.Status, reply.Describe())
	}
}

// healthyRate returns the events a second that each healthy one of 1,000 subscriptions gets.
func healthyRate(tb testing.TB, runner harness.Runner, hanging int) float64 {
	tb.Helper()
	const events = 40
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body) // Until it is read, a hang-up goes unnoticed.
		<-request.Context().Done()
	}))
	tb.Cleanup(silent.Close)
	healthy := newCounter(tb, 0)
	g := harness.Start(tb, runner, harness.BothSources+subscriptionsConfig)
	subscribe(tb, g, slices.Concat(slices.Repeat([]string{silent.URL}, hanging), slices.Repeat([]string{healthy.url}, 1000-hanging)))
	result := load(tb, g.Address, 4, requests(tb, events, []string{"blog"}, randomItem))
	healthy.await(tb, result.accepted*int64(1000-hanging))
	return float64(result.accepted) / time.Since(result.started).Seconds()
}

func BenchmarkSubscriptions(b *testing.B) {
	fmt.Println("1,000 subscriptions")
	for _, runner := range runners {
		f := figures{}
		for range rounds {
			scoped(b, func(tb testing.TB) { f.add("none", healthyRate(tb, runner, 0)) })
			scoped(b, func(tb testing.TB) { f.add("hanging", healthyRate(tb, runner, 100)) })
		}
		show(string(runner)+", all healthy", 1000*f.of("none"), "deliveries/s")
		atLeast("  a healthy one's rate when 100 hang", 100*f.of("hanging")/f.of("none"), "%", 80)
	}

	f := figures{}
	for range rounds {
		for _, count := range []int{0, 1000} {
			scoped(b, func(tb testing.TB) {
				g := harness.Start(tb, harness.InProcess, downConfig(tb)+subscriptionsConfig)
				subscribe(tb, g, slices.Repeat([]string{newCounter(tb, 0).url}, count))
				f.add(fmt.Sprint(count), load(tb, g.Address, 64, requests(tb, runRequests, []string{"site"}, nextItem)).rate())
			})
		}
	}
	atLeast("acks on another source, against having no subscription", 100*f.of("1000")/f.of("0"), "%", 95)
}
