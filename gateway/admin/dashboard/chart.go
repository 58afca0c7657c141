package dashboard

import (
	"time"

	"github.com/cmsgate/cmsgate/operate"
)

// chart is stacked bars in a box that is 10 wide for each bar, and 100 high.
// The policy allows no inline style, so its geometry goes into SVG attributes.
type chart struct {
	Hourly    bool
	Width     int
	Top, Half int64
	Total     int64
	Bars      []bar
	Ticks     []time.Time
}

type bar struct {
	operate.Period
	X        int
	Segments []segment
}

type segment struct {
	Class     string
	Y, Height float64
}

// ticks is how many times label the axis, each at the start of an equal share.
const ticks = 6

func chartOf(traffic operate.Traffic) chart {
	c := chart{Hourly: traffic.PeriodSeconds == 60, Width: 10 * len(traffic.Periods)}
	var busiest int64
	for _, p := range traffic.Periods {
		busiest, c.Total = max(busiest, p.Total()), c.Total+p.Total()
	}
	c.Top = roundUp(busiest)
	c.Half = c.Top / 2
	for n, p := range traffic.Periods {
		b, y := bar{Period: p, X: 10 * n}, 100.0
		stack := func(class string, count int64) {
			if height := 100 * float64(count) / float64(c.Top); count > 0 {
				y -= height
				b.Segments = append(b.Segments, segment{class, y, height})
			}
		}
		stack("accepted", p.Accepted)
		stack("held", p.Held)
		stack("dropped", p.Dropped)
		stack("unreadable", p.Unreadable)
		if c.Bars = append(c.Bars, b); n%(len(traffic.Periods)/ticks) == 0 {
			c.Ticks = append(c.Ticks, p.Start)
		}
	}
	return c
}

// roundUp returns a round number, at least count, whose half is whole.
func roundUp(count int64) int64 {
	for scale := int64(1); ; scale *= 10 {
		for _, step := range []int64{4, 6, 8, 10, 20, 30} {
			if step*scale >= count {
				return step * scale
			}
		}
	}
}
