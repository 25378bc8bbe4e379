from django.db import models


class OneTimeStep(models.Model):
    """Records a completed step that must run only once per install, such as creating the demo."""

    name = models.CharField(max_length=64, primary_key=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
