"""The job engine: submit, dispatch, claim, finish. A broker only delivers unit ids."""
