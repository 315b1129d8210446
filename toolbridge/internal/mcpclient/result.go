package mcpclient

import (
	"context"
	"fmt"

	"github.com/bridle/bridle/runtime/transcript"
)

// Result returns a result that holds only text.
func Result(status transcript.Status, format string, args ...any) transcript.Result {
	return transcript.Result{Status: status, Parts: transcript.Text(fmt.Sprintf(format, args...))}
}

// Failure is the result of a call to peer that got no answer. sent says whether the peer may have acted on it.
func Failure(ctx context.Context, peer, cause string, sent bool) transcript.Result {
	switch {
	case ctx.Err() != nil && sent:
		return Result(transcript.StatusCanceled, "The call was canceled after it was sent to %s. It may have had an effect.", peer)
	case ctx.Err() != nil:
		return Result(transcript.StatusCanceled, "The call was canceled before it was sent to %s.", peer)
	case sent:
		return Result(transcript.StatusInterrupted,
			"The outcome is unknown: the call was sent to %s and may have run, but then: %s. It was not sent again. Check its effect before you repeat it.", peer, cause)
	}
	return Result(transcript.StatusError, "The call did not run on %s: %s", peer, cause)
}
