from django.urls import path

from reviewhub.accounts.views import oidc, passwords, profile, second_step, sign_in, two_factor

urlpatterns = [
    path("login/", sign_in.SignIn.as_view(), name="login"),
    path("login/code/", second_step.ask_for_code, name="login-code"),
    path("logout/", sign_in.sign_out, name="logout"),
    path("oidc/", oidc.start, name="oidc"),
    # allauth looks this one up by its name.
    path("oidc/<slug:provider_id>/callback/", oidc.callback, name="openid_connect_callback"),
    path("password/", passwords.ChangePassword.as_view(), name="password_change"),
    path("reset/", passwords.AskForReset.as_view(), name="password_reset"),
    path("reset/<uidb64>/<token>/", passwords.Reset.as_view(), name="password_reset_confirm"),
    path("profile/", profile.profile, name="profile"),
    path("invitations/<int:pk>/", profile.answer_invitation, name="answer-invitation"),
    path("two-factor/", two_factor.two_factor, name="two-factor"),
    path("tokens/", profile.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", profile.revoke_token, name="revoke-token"),
]
