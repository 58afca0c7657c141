package admin

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/operate"
	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/worker"
)

// allSubscriptions is the one label of every subscription. No name in a config can be it.
const allSubscriptions = "sub:*"

// Metrics are labelled only by names from the config and by fixed words.
type Metrics struct {
	service     *operate.Service
	deliveries  *prometheus.CounterVec
	answerTime  prometheus.Histogram
	attempts    *prometheus.CounterVec
	attemptTime *prometheus.HistogramVec
}

// NewMetrics returns metrics whose gauges are read from the service at each scrape.
func NewMetrics(service *operate.Service) *Metrics {
	return &Metrics{
		service: service,
		deliveries: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "cmsgate_deliveries_total", Help: "Webhooks that were stored, by verdict.",
		}, []string{"source", "verdict"}),
		answerTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "cmsgate_answer_seconds", Help: "Time from a webhook's body to its record on disk.", Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}),
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "cmsgate_attempts_total", Help: "Attempts at jobs, by how they ended.",
		}, []string{"destination", "status"}),
		attemptTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "cmsgate_attempt_seconds", Help: "Time that attempts took.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 10),
		}, []string{"destination"}),
	}
}

// OnAnswer is the hook for gateway.Gateway.
func (m *Metrics) OnAnswer(source string, verdict dedupe.Verdict, took time.Duration) {
	m.deliveries.WithLabelValues(source, string(verdict)).Inc()
	m.answerTime.Observe(took.Seconds())
}

// OnResult is the hook for queue.Queue.
func (m *Metrics) OnResult(line *queue.Line, result worker.Result) {
	name := line.Name
	if operate.IsSubscription(name) {
		name = allSubscriptions
	}
	m.attempts.WithLabelValues(name, string(result.Status)).Inc()
	if result.Status != destinations.NotStarted {
		m.attemptTime.WithLabelValues(name).Observe(result.Took.Seconds())
	}
}

func (m *Metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.deliveries, m.answerTime, m.attempts, m.attemptTime, statusCollector{m.service},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// statusCollector turns the service's Status into metrics.
type statusCollector struct{ service *operate.Service }

// Describe sends nothing, which tells the registry to take what Collect sends.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	status, err := c.service.Status(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("cmsgate_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	work := func(name string, w operate.Work) {
		labels := prometheus.Labels{"destination": name}
		gauge("backlog_jobs", "Jobs that are not done.", float64(w.Backlog), labels)
		gauge("lag_seconds", "Age of the oldest waiting job.", w.LagSeconds, labels)
		gauge("dead_letters", "Jobs that were given up on.", float64(w.DeadLetters), labels)
	}
	for _, d := range status.Destinations {
		work(d.Name, d.Work)
		gauge("destination_health", "1, labelled with the destination's condition.", 1, prometheus.Labels{"destination": d.Name, "health": string(d.Health)})
	}
	work(allSubscriptions, status.Subscriptions.Work)
	for _, s := range status.Sources {
		labels := prometheus.Labels{"source": s.Name}
		gauge("held_events", "Events that wait for a deploy.", float64(s.Held), labels)
		gauge("held_since_timestamp_seconds", "When the oldest held event came; 0 if there is none.", float64(max(0, s.HeldSince.Unix())), labels)
		gauge("last_received_timestamp_seconds", "When the source last sent; 0 if never.", float64(max(0, s.LastReceived.Unix())), labels)
	}
	refusals := prometheus.NewDesc("cmsgate_refusals_total", "Requests that were refused.", []string{"source", "cause"}, nil)
	for _, r := range status.Refusals {
		out <- prometheus.MustNewConstMetric(refusals, prometheus.CounterValue, float64(r.Count), cmp.Or(r.Source, "?"), string(r.Cause))
	}
	gauge("subscriptions", "Subscriptions that exist.", float64(status.Subscriptions.Count), nil)
	gauge("problems", "Problems that `cmsgate status` would list.", float64(len(status.Problems)), nil)
	gauge("database_bytes", "Size of the database.", float64(status.Storage.DatabaseBytes), nil)
	gauge("wal_bytes", "Size of the write-ahead log.", float64(status.Storage.WALBytes), nil)
	gauge("disk_free_bytes", "Free space in the data directory.", float64(status.Storage.FreeBytes), nil)
}
