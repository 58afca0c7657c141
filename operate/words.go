package operate

import (
	"time"

	"github.com/dustin/go-humanize"
)

// Ago puts a time in words, such as "3 minutes ago", or "never".
func Ago(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return humanize.Time(at)
}

// BacklogText is the backlog for people, with a "+" while it is a lower bound.
func (w Work) BacklogText() string { return w.countText(w.Backlog) }

// DeadLettersText is to DeadLetters as BacklogText is to Backlog.
func (w Work) DeadLettersText() string { return w.countText(w.DeadLetters) }

func (w Work) countText(count int64) string {
	if w.AtLeast && count >= countLimit {
		return humanize.Comma(count) + "+"
	}
	return humanize.Comma(count)
}

// LagText is the lag for people, or a dash when nothing waits.
func (w Work) LagText() string {
	if w.Backlog == 0 {
		return "-"
	}
	return w.Lag().Round(time.Second).String()
}

// Texts converts a list of fixed words.
func Texts[Word ~string](words []Word) []string {
	texts := make([]string, len(words))
	for n, word := range words {
		texts[n] = string(word)
	}
	return texts
}
