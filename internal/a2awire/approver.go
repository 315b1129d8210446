package a2awire

// The keys of a task's metadata that are for an approver.
const (
	// KeyRequester is the user whose task it is.
	KeyRequester = "bridle/requester"
	// KeyExpires is when the wait ends as a rejection, in RFC 3339.
	KeyExpires = "bridle/expires"
)

// KeyDecidedBy, on a message in a task's history, names who decided in the requester's place.
const KeyDecidedBy = "bridle/decidedBy"
