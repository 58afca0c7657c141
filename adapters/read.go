package adapters

import (
	"context"
	"time"

	"github.com/cmsgate/cmsgate/event"
)

// Readable is a Source whose content can be read, given the right keys.
type Readable interface {
	// Reader is nil when the source lacks those keys. It may also be a Feed or a Catalog.
	Reader() Reader
	// CheckIndexable says what the config lacks for the source to feed an index.
	CheckIndexable() error
}

// Reader reads what is published now. It keeps the CMS's rate limit and is safe
// for concurrent use.
type Reader interface {
	// Covers reports whether an item is one that the reader was set up to read.
	Covers(site string, item *event.Item) bool
	// Read answers wants in groups, as the answers come. It may stop early, so
	// that a long job can be planned again; the first wants matter most.
	// An error means that the CMS as a whole cannot be read, or that yield failed.
	Read(ctx context.Context, wants []Want, yield func([]Reading) error) error
}

// Want asks for one item.
type Want struct {
	Item event.Item
	// ConfirmAbsence says that a wrong "not live" would do harm, so the item's
	// absence from a list, which can shift while it is paged, is not enough.
	ConfirmAbsence bool
	// Stamp is that of the reading which the caller has stored, if any.
	Stamp string
}

// Reading is what the CMS shows of one item.
type Reading struct {
	// Item has the Key of its Want, if any, and the version that was read.
	Item event.Item
	// Err says why this one item could not be read.
	Err  error
	Live bool
	// Draft marks an unpublished edit, which tells nothing of the published version.
	Draft bool
	// Stamp lets a later Want ask whether the item has changed. If it has not,
	// the answer is Unchanged and has no content.
	Stamp     string
	Unchanged bool
	// Hidden marks what must stay out of every index, such as a secure page.
	Hidden bool
	// Content leaves out the text of Embeds, and the URL where a Feed places items.
	Content event.Content
	Embeds  []Embed
	// Shows names the collection whose items a page gives their addresses.
	Shows string
	// Order is the item's rank in its collection.
	Order int64
	// Modified is roughly when the item last changed. It is shown, never compared.
	Modified time.Time
}

// Embed names content items, in the same locale, that are shown as part of an
// item: those with IDs, or else the whole Collection.
type Embed struct {
	// Field is the key of Content.Fields that refers to them, if any.
	Field      string   `json:"field,omitempty"`
	IDs        []string `json:"ids,omitempty"`
	Collection string   `json:"collection,omitempty"`
	// Single says that the field holds one item rather than a list.
	Single bool `json:"single,omitempty"`
}

// Feed is a Reader of a CMS that lists its changes and versions its items. What
// it reads can therefore stand in for a lost webhook.
type Feed interface {
	Reader
	Site() string
	Locales() []string
	// Changes returns the records after a cursor. From "" they are the whole site.
	Changes(ctx context.Context, kind event.Kind, locale, cursor string) (Changes, error)
	// Places returns all of a locale's public addresses, or an error.
	Places(ctx context.Context, locale string) ([]Place, error)
}

// Changes is one page of a Feed.
type Changes struct {
	Records []Reading
	Cursor  string
	// More can be true on a page with no records.
	More bool
}

// Place is where visitors find an item.
type Place struct {
	Kind  event.Kind
	ID    string
	URL   string
	Title string
	// PageID names the page that shows a content item. If it is hidden, so is the item.
	PageID string
}

// Catalog is a Reader of a site that can list only addresses. Until an event
// tells which item is at an address, a provisional item stands for it.
type Catalog interface {
	Reader
	// List returns the provisional item of every address, or an error.
	List(ctx context.Context) ([]event.Item, error)
	// Provisional returns the provisional item at the address that an item names.
	Provisional(item *event.Item) (event.Item, bool)
}
