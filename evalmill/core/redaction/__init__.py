"""The one redactor, for logs that come in and for all that is shown or sent out.

`redactor.Redactor` is the entry point. `search` runs the detectors of `personal_data` and
`credentials`, `known` masks secrets whose values are known, and `pseudonyms` makes stand-ins.
Names and addresses have no shape: `people` finds them by their labels, `mentions` replaces them
throughout a conversation, and `permutation` makes their stand-ins. `stand_ins` reads real values
as the stand-ins that a case has for them.
"""
