package operate

import (
	"context"
	"time"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/store"
)

// dayPeriod is the resolution of a day's traffic.
const dayPeriod = 30 * time.Minute

// TrafficQuery chooses how far back to look.
type TrafficQuery struct {
	Range string `query:"range" enum:"1h,24h" default:"24h"`
}

// Traffic is the log's entries per period, oldest first.
type Traffic struct {
	PeriodSeconds int      `json:"period_seconds"`
	Periods       []Period `json:"periods"`
}

// Period counts the entries of one stretch of time.
type Period struct {
	Start      time.Time `json:"start"`
	Accepted   int64     `json:"accepted"`
	Held       int64     `json:"held"`
	Dropped    int64     `json:"dropped" doc:"Duplicate or stale."`
	Unreadable int64     `json:"unreadable"`
}

// Total counts all verdicts.
func (p Period) Total() int64 { return p.Accepted + p.Held + p.Dropped + p.Unreadable }

// firstPeriod returns the start of a span whose last period has the present in it.
func firstPeriod(span, period time.Duration) time.Time {
	return time.Now().UTC().Truncate(period).Add(period - span)
}

// Traffic counts the last hour by the minute, or the last day by the half hour.
func (s *Service) Traffic(ctx context.Context, query TrafficQuery) (Traffic, error) {
	span, period := 24*time.Hour, dayPeriod
	if query.Range == "1h" {
		span, period = time.Hour, time.Minute
	}
	start := firstPeriod(span, period)
	periods := make([]Period, span/period)
	for n := range periods {
		periods[n].Start = start.Add(time.Duration(n) * period)
	}
	logged, err := dedupe.TrafficSince(s.parts.DB.Reader(ctx), start, period)
	for _, c := range logged.Counts {
		p := &periods[min(int(store.TimeFrom(c.Start).Sub(start)/period), len(periods)-1)]
		switch c.Verdict {
		case dedupe.Accepted:
			p.Accepted += c.Entries
		case dedupe.Held:
			p.Held += c.Entries
		case dedupe.Unreadable:
			p.Unreadable += c.Entries
		default:
			p.Dropped += c.Entries
		}
	}
	return Traffic{PeriodSeconds: int(period.Seconds()), Periods: periods}, err
}
